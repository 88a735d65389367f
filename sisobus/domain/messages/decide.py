from collections import ChainMap, Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import timedelta

from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Event, Record
from sisobus.domain.gates.standing import check_not_cut, is_held
from sisobus.domain.ids import id_of, seq_of, unknown_id
from sisobus.domain.intents.events import IntentRecorded
from sisobus.domain.limits import body_of
from sisobus.domain.messages.addressing import check_recipient, check_room, has_inbox, is_elsewhere, resolve
from sisobus.domain.messages.commands import (
    Ack,
    Acked,
    ReadInbox,
    Relay,
    Report,
    Send,
    SendMany,
    Stored,
)
from sisobus.domain.messages.events import (
    Mail,
    MessagesBounced,
    MessagesReceived,
    MessagesTaken,
    MessageStored,
    NoticeIssued,
    ReportPublished,
)
from sisobus.domain.messages.queries import inbox_name, unread, visible
from sisobus.domain.names import BUS, OPERATOR, ZERO, check_name, some
from sisobus.domain.registry import Context, Outcome, decides
from sisobus.domain.search.reading import sight_of
from sisobus.domain.state import State


def stored(outcome: Outcome) -> Stored:
    last = outcome.events[-1]
    if not isinstance(last, IntentRecorded):
        return Stored(id_of(last), last.seq)
    if last.source != "bus":
        return Stored(id_of(last), last.seq, redacted=last.redacted)
    return Stored(id_of(mail := outcome.events[-2]), mail.seq, last.id, last.redacted)


def all_stored(outcome: Outcome) -> list[Stored]:
    return [Stored(id_of(event), event.seq) for event in outcome.events]


def cited(id: str, state: State, context: Context) -> Event:
    seq = seq_of(id)
    context.recall(state, [seq])
    event = context.past.get(seq)
    if event is None or id_of(event) != id:
        raise unknown_id(id)
    return event


def cited_mail(id: str, state: State, context: Context) -> Mail:
    event = cited(id, state, context)
    if not isinstance(event, Mail):
        raise unknown_id(id)
    return event


def as_reply(message: Mail, original: Mail) -> None:
    message.reply_to = id_of(original)
    message.thread = message.thread or original.thread or id_of(original)
    message.cause = original.seq


def notice(to: str, text: str, cause: int, quiet: bool = False, urgent: bool = False) -> Record:
    """Word from the bus itself. It ignores the inbox limit: bad news must not be refused."""
    body = text.encode()
    return NoticeIssued(BUS, to, len(body), urgent=urgent, quiet=quiet, cause=cause), body


@decides(Send, stored)
def send(command: Send, state: State, context: Context) -> list[Record]:
    sender = context.caller.name
    to, recipients = resolve(command.to, state, context)
    body = body_of(command.text)
    for name in recipients or (to,):
        check_room(state, name)
    if command.urgent and command.quiet:
        raise Refused("invalid_request", "Mail cannot be both urgent and quiet. Leave out one of them.")
    if command.wait and is_elsewhere(to):
        raise Refused("invalid_request", "Receipts do not cross teams, so there is none to wait for. Ask for a reply.")
    for name in () if command.quiet else recipients or (to,):
        check_not_cut(state, sender, name)
    urgent = command.urgent and not is_held(state, sender)  # Urgent mail is all that passes a pause or a stop.
    message = MessageStored(sender, to, len(body), recipients, urgent=urgent, quiet=command.quiet)
    if command.thread is not None:
        check_name(command.thread.removeprefix("#"), "thread")
        message.thread = f"#{command.thread.removeprefix('#')}"
    if command.reply_to is None:
        return [(message, body)]
    original = cited_mail(command.reply_to, state, context)
    sight_of(context.caller, state).check(original)
    as_reply(message, original)
    if original.seq not in unread(state, sender):
        return [(message, body)]
    return [(MessagesReceived(sender, (original.seq,), "reply", cause=original.seq), b""), (message, body)]


@decides(SendMany, all_stored)
def send_many(command: SendMany, state: State, context: Context) -> list[Record]:
    sender = context.caller.name
    times = Counter([address for address, _ in command.messages])
    resolved = {address: resolve(address, state, context) for address in times}
    arriving: Counter[str] = Counter()
    for address, (to, recipients) in resolved.items():
        arriving.update(dict.fromkeys(recipients or (to,), times[address]))
    records: list[Record] = []
    for address, text in command.messages:
        to, recipients = resolved[address]
        body = body_of(text)
        records.append((MessageStored(sender, to, len(body), recipients), body))
    for name, more in arriving.items():
        check_room(state, name, more)
        check_not_cut(state, sender, name)
    return records


@decides(Report, stored)
def report(command: Report, state: State, context: Context) -> list[Record]:
    agent = state.agents.get(context.caller.name)
    to = (agent.parent or OPERATOR) if agent else ZERO
    check_recipient(state, to)
    body = body_of(command.text)
    check_room(state, to)
    check_not_cut(state, context.caller.name, to)
    cause = (agent.brief or agent.life) if agent else None
    return [(ReportPublished(context.caller.name, to, len(body), outside=agent is None, cause=cause), body)]


@decides(Relay, stored)
def relay(command: Relay, state: State, context: Context) -> list[Record]:
    check_recipient(state, ZERO)
    check_room(state, ZERO)
    body = body_of(command.text)
    message = MessageStored(command.sender, ZERO, len(body), origin=command.origin)
    message.urgent, message.quiet = command.urgent, command.quiet
    if command.reply_to is not None:
        as_reply(message, cited_mail(command.reply_to, state, context))
    return [(message, body)]


@decides(ReadInbox)
def take(command: ReadInbox, state: State, context: Context) -> list[Record]:
    if context.caller.role == "read":
        raise Denied("not_allowed", "A read token cannot take mail. Leave out `take`.")
    name = inbox_name(command.name, state, context.caller)
    seqs = tuple(mail.seq for mail in visible(state, name, context.at, command.limit))
    until = context.at + timedelta(seconds=command.hide_for)
    return [(MessagesTaken(name, seqs, until, cause=seqs[0]), b"")] if seqs else []


@decides(Ack, lambda outcome: Acked(sum(len(event.messages) for event in outcome.events)))
def ack(command: Ack, state: State, context: Context) -> list[Record]:
    caller = context.caller.name
    # Mail that the state holds is never read from the log, so a damaged message can still be acked.
    own = ChainMap(*[box.mail for name, box in state.inboxes.items() if caller in (name, OPERATOR)])
    seqs = {id: seq_of(id) for id in command.ids}
    context.recall(state, [seq for seq in seqs.values() if seq not in own])
    acked: defaultdict[str, list[int]] = defaultdict(list)
    for id, seq in seqs.items():
        mail = own.get(seq) or cited_mail(id, state, context)
        if id_of(mail) != id:
            raise unknown_id(id)
        name = _acking_for(caller, mail)
        if seq in unread(state, name):  # Otherwise it was acked before, and the caller missed our reply.
            acked[name].append(seq)
    return [(MessagesReceived(name, tuple(seqs), "ack", cause=seqs[0]), b"") for name, seqs in acked.items()]


def _acking_for(caller: str, mail: Mail) -> str:
    if caller in mail.concerns():
        return caller
    if caller == OPERATOR and not mail.recipients and not is_elsewhere(mail.to):
        return mail.to
    raise Denied("not_allowed", f"{id_of(mail)} was sent to {mail.to}, not to you. Only a recipient acks it.")


def bounce(
    name: str, messages: Iterable[Mail], reason: str, cause: int, state: State, leaving: Collection[str] = ()
) -> list[Record]:
    """Give up on this mail, and tell each sender once. For a sender who is not here, the operator is told."""
    by_sender: defaultdict[str, list[str]] = defaultdict(list)
    seqs = []
    for mail in messages:
        seqs.append(mail.seq)
        if mail.sender not in (name, BUS):
            here = has_inbox(state, mail.sender) and mail.sender not in leaving
            by_sender[mail.sender if here else OPERATOR].append(id_of(mail))
    if not seqs:
        return []
    records: list[Record] = [(MessagesBounced(name, tuple(seqs), reason, cause=cause), b"")]
    for sender, ids in by_sender.items():
        text = f"Mail to {name} bounced, because {reason}: {some(ids, 20)}. `sisobus message ID` shows the text."
        records.append(notice(sender, text, cause))
    return records
