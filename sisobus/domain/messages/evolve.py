from bisect import bisect_left
from datetime import timedelta
from typing import get_args

from sisobus.domain.agents.events import AgentRemoved, SpawnRequested
from sisobus.domain.effects.events import AttemptFailed
from sisobus.domain.messages.events import (
    AnyMail,
    MessagesBounced,
    MessagesForwarded,
    MessagesLost,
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
        if mail.urgent:
            inbox.urgent[mail.seq] = None


@evolves(MessagesSent, MessagesReceived)
def time_delivery(state: State, event: TrailEvent) -> None:
    inbox, latency = state.inboxes[event.agent], state.latency
    for seq in event.messages:
        if (mail := inbox.mail.get(seq)) and not inbox.was_offered(mail):
            took = max(0, (event.at - mail.at) // _MICROSECOND)
            latency.buckets[bisect_left(LATENCY_BUCKETS, took / 1e6)] += 1
            latency.microseconds += took


def _advance(marks: list[int], seqs: tuple[int, ...], inbox: Inbox) -> None:
    for seq in seqs:
        if mail := inbox.mail.get(seq):
            marks[mail.urgent] = max(marks[mail.urgent], seq)


@evolves(MessagesSent)
def mark_sent(state: State, event: MessagesSent) -> None:
    inbox = state.inboxes[event.agent]
    _advance(inbox.offered, event.messages, inbox)
    _advance(inbox.sent, event.messages, inbox)


@evolves(MessagesLost)
def owe_again(state: State, event: MessagesLost) -> None:
    inbox = state.inboxes[event.agent]
    for seq in event.messages:
        urgent = inbox.mail[seq].urgent
        inbox.sent[urgent] = min(inbox.sent[urgent], seq - 1)


@evolves(AttemptFailed)
def mark_doubt(state: State, event: AttemptFailed) -> None:
    if event.maybe_sent:
        inbox = state.inboxes[event.agent]
        _advance(inbox.offered, event.maybe_sent, inbox)


@evolves(MessagesTaken)
def hide(state: State, event: MessagesTaken) -> None:
    state.inboxes[event.agent].taken.update(dict.fromkeys(event.messages, (event.at, event.until)))


@evolves(MessagesReceived, MessagesBounced, MessagesForwarded)
def take_out_of_inbox(state: State, event: Settled) -> None:
    inbox = state.inboxes[event.agent]
    for seq in event.messages:
        del inbox.mail[seq]
        inbox.urgent.pop(seq, None)
        inbox.taken.pop(seq, None)


@evolves(SpawnRequested)
def owe_everything_to_the_new_life(state: State, event: SpawnRequested) -> None:
    if inbox := state.inboxes.get(event.agent):
        inbox.sent = [0, 0]
        inbox.taken.clear()


@evolves(AgentRemoved)
def drop_inbox(state: State, event: AgentRemoved) -> None:
    state.inboxes.pop(event.agent, None)
