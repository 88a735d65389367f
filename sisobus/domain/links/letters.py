"""Mail over a link, in a team's log: what waits to go, what has come, and what became of it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from sisobus.domain.event import Event, Record
from sisobus.domain.gates.standing import is_held
from sisobus.domain.ids import id_of, seq_of
from sisobus.domain.limits import body_of
from sisobus.domain.links.protocol import Letter, ReturnLetters, SettleLetters, StoreLetter
from sisobus.domain.messages.addressing import check_recipient, check_room, link_of, linked_root
from sisobus.domain.messages.decide import as_reply, bounce
from sisobus.domain.messages.events import Mail, MessagesForwarded, MessageStored, NoticeIssued
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import ZERO, first_line
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State


def waiting(state: State) -> Iterator[tuple[str, str, Mapping[int, Mail]]]:
    """Each link and address for which mail waits, with that mail."""
    for address, inbox in state.inboxes.items():
        if inbox.mail and (link := link_of(address)):
            yield link, address, inbox.mail


def letter_from(team: str, mail: Mail, body: bytes, answered: Event | None) -> Letter:
    reply_to = None
    if isinstance(answered, Mail) and mail.to in (answered.sender, answered.to):
        reply_to = answered.origin or id_of(answered)
    thread = mail.thread[1:] if mail.thread and mail.thread.startswith("#") else None
    to_team = mail.to.partition("/")[0]
    return Letter(id_of(mail), team, to_team, body.decode(), reply_to, thread, mail.urgent, mail.quiet)


@decides(StoreLetter)
def store(command: StoreLetter, state: State, context: Context) -> list[Record]:
    letter, sender = command.letter, linked_root(command.letter.from_team, command.link)
    check_recipient(state, ZERO)
    check_room(state, ZERO)
    body = body_of(letter.text)
    message = MessageStored(sender, ZERO, len(body), origin=letter.id, quiet=letter.quiet, outside=True)
    # Urgent mail passes a pause or a stop, and those are not a peer's to lift.
    message.urgent = letter.urgent and not letter.quiet and not is_held(state, ZERO)
    message.thread = letter.thread and f"#{letter.thread}"
    if command.answers is not None:
        context.recall(state, [command.answers])
        earlier = context.past.get(command.answers)
        # A peer joins only a conversation that it is in. Any other reply is kept as a new message.
        if (
            isinstance(earlier, Mail)
            and sender in (earlier.sender, earlier.to)
            and letter.reply_to == (earlier.origin or id_of(earlier))
        ):
            as_reply(message, earlier)
    return [(message, body)]


@decides(SettleLetters)
def settle(command: SettleLetters, state: State, context: Context) -> list[Record]:
    stored: defaultdict[str, dict[int, str]] = defaultdict(dict)
    refused: defaultdict[tuple[str, str], list[Mail]] = defaultdict(list)
    for receipt in {receipt.id: receipt for receipt in command.receipts}.values():
        address = linked_root(receipt.to_team, command.link)
        mail = unread(state, address).get(seq_of(receipt.id))
        if mail is None or id_of(mail) != receipt.id:
            continue  # The receipt came before, and the peer missed our reply.
        if receipt.stored:
            stored[address][mail.seq] = receipt.stored
        else:
            refused[address, first_line(receipt.refusal, 300)].append(mail)
    records: list[Record] = [
        (MessagesForwarded(address, tuple(ids), tuple(ids.values()), cause=next(iter(ids))), b"")
        for address, ids in stored.items()
    ]
    for (address, refusal), messages in refused.items():
        records += bounce(address, messages, f"{command.link} refused it with {refusal!r}", messages[0].seq, state)
    for event, _ in records:
        if isinstance(event, NoticeIssued):
            event.outside = True  # It quotes the peer.
    return records


@decides(ReturnLetters)
def give_up(command: ReturnLetters, state: State, context: Context) -> list[Record]:
    messages = list(unread(state, command.address).values())
    return bounce(command.address, messages, command.reason, messages[0].seq, state) if messages else []
