from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import cast

from sisobus.domain.ids import id_of, seq_of, unknown_id
from sisobus.domain.messages import queries
from sisobus.domain.messages.commands import Message, ReadInbox, ShowMessage, Trail
from sisobus.domain.messages.events import Mail
from sisobus.hub.handlers.base import Call, handles


async def mail_at(seqs: Sequence[int], call: Call) -> list[tuple[Mail, bytes]]:
    return cast(list[tuple[Mail, bytes]], await call.writer.reader.get(seqs))


@handles(ReadInbox)
async def read_inbox(command: ReadInbox, call: Call) -> list[Message]:
    deadline = datetime.now(UTC) + timedelta(seconds=command.wait)
    while True:
        if command.take and (events := (await call.write(command)).events):
            seqs = events[0].messages
            break
        state, context = await call.read()
        name = queries.inbox_name(command.name, state, context.caller)
        seqs = [mail.seq for mail in queries.visible(state, name, context.at, command.limit)]
        if seqs and command.take:
            continue  # It came just after the take had found nothing.
        if seqs or context.at >= deadline:
            break
        until = min(deadline, queries.next_release(state, name) or deadline)
        await call.bus.waiting.until_touched(state.team, name, (until - context.at).total_seconds())
    return [queries.message_from(mail, body) for mail, body in await mail_at(seqs, call)]


@handles(ShowMessage)
async def show_message(query: ShowMessage, call: Call) -> Trail:
    state, context = await call.read()
    seq = seq_of(query.id)
    if not 1 <= seq <= state.seq:
        raise unknown_id(query.id)
    (mail, body), *later = await call.writer.reader.get([seq, *call.writer.projection.index.find(seq)])
    if not isinstance(mail, Mail) or id_of(mail) != query.id:
        raise unknown_id(query.id)
    queries.check_party(context.caller, mail)
    return queries.trail_of(mail, body, [event for event, _ in later])
