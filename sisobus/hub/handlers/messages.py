import time
from collections.abc import Sequence
from typing import cast

from sisobus.domain.errors import NotNow, Refused
from sisobus.domain.ids import id_of, seq_of, unknown_id
from sisobus.domain.messages import queries
from sisobus.domain.messages.commands import Message, ReadInbox, Send, ShowMessage, Stored, Trail
from sisobus.domain.messages.decide import stored
from sisobus.domain.messages.events import Mail, MessagesBounced
from sisobus.domain.names import OPERATOR
from sisobus.domain.search.reading import DOCUMENTS, sight_of
from sisobus.domain.search.texts import text_of
from sisobus.hub.handlers.base import Call, handles
from sisobus.hub.handlers.intents import in_person


async def mail_at(seqs: Sequence[int], call: Call) -> list[tuple[Mail, bytes]]:
    return cast(list[tuple[Mail, bytes]], await call.writer.reader.get(seqs))


@handles(Send)
async def send(command: Send, call: Call) -> Stored:
    said = command.in_person and (await call.read())[1].caller.name == OPERATOR
    outcome = await call.write(await in_person(command, call) if said else command)
    if command.wait:
        await _until_received(next(event for event in outcome.events if isinstance(event, Mail)), command.wait, call)
    return stored(outcome)


async def _until_received(mail: Mail, seconds: float, call: Call) -> None:
    deadline, id = time.monotonic() + seconds, id_of(mail)
    for name in mail.concerns():
        while mail.seq in queries.unread(await call.writer.settled(), name):
            if (left := deadline - time.monotonic()) <= 0:
                raise NotNow(
                    "not_yet",
                    f"{id} is stored, and {name} has not received it yet. Do not send it again: it is still on "
                    f"its way, and `sisobus message {id}` shows how far it is.",
                )
            await call.bus.waiting.until_touched(call.writer.team, name, left)
    for event, _ in await call.writer.reader.get(call.writer.projection.index.find(mail.seq)):
        if isinstance(event, MessagesBounced):
            raise Refused("bounced", f"{id} bounced, because {event.reason}. `sisobus status` lists the agents.")


@handles(ReadInbox)
async def read_inbox(command: ReadInbox, call: Call) -> list[Message]:
    deadline = time.monotonic() + command.wait
    while True:
        if command.take and (events := (await call.write(command)).events):
            seqs = events[0].messages
            break
        state, context = await call.read()
        name = queries.inbox_name(command.name, state, context.caller)
        seqs = [mail.seq for mail in queries.visible(state, name, context.at, command.limit)]
        if seqs and command.take:
            continue  # It came just after the take had found nothing.
        if seqs or time.monotonic() >= deadline:
            break
        while (left := deadline - time.monotonic()) > 0 and not queries.has_news(state, name, context.at):
            if release := queries.next_release(state, name, context.at):
                left = min(left, (release - context.at).total_seconds())
            await call.bus.waiting.until_touched(state.team, name, left)
            state, context = await call.read()
            queries.inbox_name(command.name, state, context.caller)
    return [queries.message_from(mail, body) for mail, body in await mail_at(seqs, call)]


@handles(ShowMessage)
async def show_message(query: ShowMessage, call: Call) -> Trail:
    state, context = await call.read()
    seq, sight = seq_of(query.id), sight_of(context.caller, state)
    if not 1 <= seq <= state.seq:
        raise unknown_id(query.id)
    (mail, body), *later = await call.writer.reader.get([seq, *call.writer.projection.index.find(seq)])
    if id_of(mail) != query.id or not isinstance(mail, (Mail, *DOCUMENTS)):
        raise unknown_id(query.id)
    sight.check(mail)
    if not isinstance(mail, Mail):
        text = text_of(mail, body)
        return queries.document_from(mail, text.words.encode() if text else body)
    return queries.trail_of(mail, body, [event for event, _ in later])
