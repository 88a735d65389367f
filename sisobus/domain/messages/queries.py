from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import get_args

from sisobus.domain import limits
from sisobus.domain.command import READERS, Caller
from sisobus.domain.errors import Denied
from sisobus.domain.event import Event, type_of
from sisobus.domain.gates.standing import is_held
from sisobus.domain.ids import id_of
from sisobus.domain.messages.addressing import check_recipient
from sisobus.domain.messages.commands import Message, Stage, Step, Trail
from sisobus.domain.messages.events import (
    Mail,
    MessagesBounced,
    MessagesForwarded,
    MessagesLost,
    MessagesReceived,
    MessagesSent,
)
from sisobus.domain.names import EVERYONE, OPERATOR
from sisobus.domain.state import State
from sisobus.domain.usage.stops import spent_scope

ANSWER_BYTES = 64 * limits.MIB
"""The most text that one inbox read returns. A full inbox could hold more than the hub has memory."""

_RANK = {stage: rank for rank, stage in enumerate(get_args(Stage))}


def unread(state: State, name: str) -> Mapping[int, Mail]:
    inbox = state.inboxes.get(name)
    return inbox.mail if inbox else {}


def wakes(state: State, name: str, only_urgent: bool = False) -> bool:
    """Whether mail is waiting that is worth a turn of this agent."""
    inbox, parked = state.inboxes.get(name), state.agents[name].state in ("parking", "parked")
    if inbox and (scope := spent_scope(state, name)):  # Only the word to stop passes a budget.
        return not parked and any(mail.cause == state.usage.stops[scope].seq for mail in inbox.unsent(True))
    return inbox is not None and (
        inbox.would_wake(True, parked)
        or (not only_urgent and inbox.would_wake(False, parked) and not is_held(state, name))
    )


def inbox_name(asked: str | None, state: State, caller: Caller) -> str:
    if caller.role in READERS:
        name = OPERATOR if asked is None else asked
        check_recipient(state, name)
        return name
    if asked not in (None, caller.name):
        raise Denied("not_allowed", "An agent reads only its own inbox. Leave out the name.")
    return caller.name


def first_of(mail: Iterable[Mail], count: int | None, size: int) -> list[Mail]:
    """As many as fit these bounds, but at least one."""
    chosen: list[Mail] = []
    for message in mail:
        size -= message.size
        if len(chosen) == count or (chosen and size < 0):
            break
        chosen.append(message)
    return chosen


def visible(state: State, name: str, now: datetime, limit: int | None) -> list[Mail]:
    inbox = state.inboxes.get(name)
    if inbox is None:
        return []
    free = (mail for seq, mail in inbox.mail.items() if not inbox.hides(seq, now))
    return first_of(free, limit, ANSWER_BYTES)


def has_news(state: State, name: str, now: datetime) -> bool:
    """Whether there is mail for which to wake a reader. Quiet mail waits for the next that is not."""
    inbox = state.inboxes.get(name)
    return inbox is not None and any(
        mail.wakes() and not inbox.hides(seq, now) for seq, mail in reversed(inbox.mail.items())
    )


def next_release(state: State, name: str, now: datetime) -> datetime | None:
    """When the first taken message comes back if nobody acks it."""
    inbox = state.inboxes.get(name)
    return min((until for _, until in inbox.taken.values() if until > now), default=None) if inbox else None


def message_from(mail: Mail, body: bytes) -> Message:
    return Message(
        id_of(mail),
        mail.seq,
        mail.sender,
        mail.to,
        mail.kind,
        body.decode(),
        mail.at,
        mail.reply_to,
        mail.thread,
        mail.urgent,
        mail.intent,
        mail.outside,
    )


def trail_of(mail: Mail, body: bytes, later: Sequence[Event]) -> Trail:
    steps = [Step("stored", mail.at, mail.seq, mail.sender)]
    steps += filter(None, (_step(mail, event) for event in later))
    # A quick program can ack before the worker has recorded the send, but the send came first.
    steps.sort(key=lambda step: max(_RANK[step.status], _RANK["sent"]))
    reached: dict[str, Stage] = dict.fromkeys(mail.concerns(), "stored")
    reached.update({step.agent: step.status for step in steps[1:]})
    return Trail(
        id=id_of(mail),
        status=min(reached.values(), key=_RANK.__getitem__),
        trail=steps,
        sender=mail.sender,
        to=mail.to,
        kind=mail.kind,
        text=body.decode(),
        reply_to=mail.reply_to,
        thread=mail.thread,
        replies=[id_of(event) for event in later if isinstance(event, Mail)],
        outside=mail.outside,
    )


def document_from(event: Event, body: bytes) -> Trail:
    """Text that is on the log for the whole team to read, and was sent to nobody."""
    steps = [Step("stored", event.at, event.seq, event.actor)]
    return Trail(id_of(event), "stored", steps, event.actor, EVERYONE, type_of(event), body.decode(), None, None, [])


def _step(mail: Mail, event: Event) -> Step | None:
    match event:
        case MessagesSent():
            return Step("sent", event.at, event.seq, event.agent, event.channel)
        case MessagesForwarded():
            there = event.ids[event.messages.index(mail.seq)]
            return Step("sent", event.at, event.seq, event.agent, f"stored there as {there}")
        case MessagesLost():
            return Step("stored", event.at, event.seq, event.agent, event.reason)
        case MessagesReceived():
            return Step("received", event.at, event.seq, event.agent, event.evidence)
        case MessagesBounced():
            return Step("bounced", event.at, event.seq, event.agent, event.reason)
        case Mail() if event.sender in mail.concerns():
            return Step("answered", event.at, event.seq, event.sender, id_of(event))
    return None
