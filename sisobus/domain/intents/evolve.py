from sisobus.domain.event import Event
from sisobus.domain.intents.events import IntentRecorded, IntentRelayed
from sisobus.domain.messages.events import BriefIssued
from sisobus.domain.registry import evolves
from sisobus.domain.state import State
from sisobus.domain.tasks.events import TaskAdded

NEWEST = 5


@evolves(IntentRecorded)
def record(state: State, event: IntentRecorded) -> None:
    state.intents.newest = [*state.intents.newest, event.seq][-NEWEST:]
    state.intents.missed[event.seq] = None


@evolves(TaskAdded, BriefIssued, IntentRelayed)
def cover(state: State, event: Event) -> None:
    state.intents.missed.pop(event.cause or 0, None)
