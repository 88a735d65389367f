from bisect import bisect_left
from datetime import timedelta
from typing import get_args

from sisobus.domain.agents.events import AgentRemoved, SpawnRequested
from sisobus.domain.effects.events import AttemptFailed
from sisobus.domain.messages.events import (
    AnyMail,
    MessagesBounced,
    MessagesForwarded,
    MessagesReceived,
    MessagesSent,
    MessagesTaken,
    Settled,
    TrailEvent,
)
from sisobus.domain.messages.state import LATENCY_BUCKETS, Inbox
from sisobus.domain.registry import evolves
from sisobus.domain.state import State

_MICROSECOND = timedelta(microseconds=1)


@evolves(*get_args(AnyMail))
def put_in_inbox(state: State, mail: AnyMail) -> None:
    for name in mail.recipients or (mail.to,):
        inbox = state.inboxes.get(name)
        if inbox is None:
            inbox = state.inboxes[name] = Inbox()
        inbox.mail[mail.seq] = mail


@evolves(MessagesSent, MessagesReceived)
def time_delivery(state: State, event: TrailEvent) -> None:
    inbox, latency = state.inboxes[event.agent], state.latency
    for seq in event.messages:
        if seq > inbox.offered and (mail := inbox.mail.get(seq)):
            took = max(0, (event.at - mail.at) // _MICROSECOND)
            latency.buckets[bisect_left(LATENCY_BUCKETS, took / 1e6)] += 1
            latency.microseconds += took


@evolves(MessagesSent)
def mark_sent(state: State, event: MessagesSent) -> None:
    inbox = state.inboxes[event.agent]
    inbox.offered = max(inbox.offered, *event.messages)
    if not event.awaits_receipt:  # Mail that awaits a receipt must go again if none comes.
        inbox.sent = max(event.messages)


@evolves(AttemptFailed)
def mark_doubt(state: State, event: AttemptFailed) -> None:
    if event.maybe_sent:
        inbox = state.inboxes[event.agent]
        inbox.offered = max(inbox.offered, *event.maybe_sent)


@evolves(MessagesTaken)
def hide(state: State, event: MessagesTaken) -> None:
    state.inboxes[event.agent].taken.update(dict.fromkeys(event.messages, event.until))


@evolves(MessagesReceived, MessagesBounced, MessagesForwarded)
def take_out_of_inbox(state: State, event: Settled) -> None:
    inbox = state.inboxes[event.agent]
    for seq in event.messages:
        del inbox.mail[seq]
        inbox.taken.pop(seq, None)


@evolves(SpawnRequested)
def owe_everything_to_the_new_life(state: State, event: SpawnRequested) -> None:
    if inbox := state.inboxes.get(event.agent):
        inbox.sent = 0
        inbox.taken.clear()


@evolves(AgentRemoved)
def drop_inbox(state: State, event: AgentRemoved) -> None:
    state.inboxes.pop(event.agent, None)
