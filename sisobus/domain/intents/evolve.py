from datetime import timedelta

from sisobus.domain.event import Event
from sisobus.domain.ids import seq_of
from sisobus.domain.intents import events
from sisobus.domain.messages.events import BriefIssued
from sisobus.domain.registry import evolves
from sisobus.domain.state import State
from sisobus.domain.tasks.events import TaskAdded

NEWEST = 5
LATE = timedelta(days=1)
UNCONFIRMED = 20


@evolves(events.IntentHeard)
def hear(state: State, event: events.IntentHeard) -> None:
    intents = state.intents
    intents.unconfirmed[event.seq], intents.missed[event.seq] = event.digest, ()
    if len(intents.unconfirmed) > UNCONFIRMED:
        del intents.unconfirmed[oldest := next(iter(intents.unconfirmed))]
        intents.missed.pop(oldest, None)


@evolves(events.IntentRecorded)
def record(state: State, event: events.IntentRecorded) -> None:
    intents, seq = state.intents, seq_of(event.id)
    intents.unconfirmed.pop(seq, None)
    if event.aside:
        intents.aside[seq] = None
        return
    if event.said_at and event.at - event.said_at > LATE:
        intents.late[seq] = None
    intents.newest = intents.in_order([*intents.newest, seq])[-NEWEST:]
    if event.chatter:
        intents.missed.pop(seq, None)
    elif not event.heard:
        intents.missed[seq] = ()


@evolves(TaskAdded, BriefIssued, events.IntentRelayed)
def cover(state: State, event: Event) -> None:
    if not (isinstance(event, TaskAdded) and event.terms.authority.passage):
        state.intents.missed.pop(event.cause or 0, None)


@evolves(events.PassageCovered)
def cover_passage(state: State, event: events.PassageCovered) -> None:
    if event.left:
        state.intents.missed[event.cause or 0] = event.left
    else:
        del state.intents.missed[event.cause or 0]


@evolves(events.IntentsDismissed)
def dismiss(state: State, event: events.IntentsDismissed) -> None:
    for seq in event.intents:
        del state.intents.missed[seq]


@evolves(events.IntentsRestored)
def restore(state: State, event: events.IntentsRestored) -> None:
    for seq in event.intents:
        state.intents.aside.pop(seq, None)
        state.intents.missed[seq] = ()
