import msgspec

from sisobus.domain.errors import Refused
from sisobus.domain.event import Event
from sisobus.domain.history.commands import Entry
from sisobus.domain.ids import id_of
from sisobus.domain.state import State


def beyond(seq: int, state: State) -> Refused:
    return Refused("unknown_event", f"Team {state.team} has no event {seq}. Its log runs from 1 to {state.seq}.")


def entry_from(event: Event, body: bytes) -> Entry:
    entry: Entry = msgspec.to_builtins(event)
    entry = {"seq": event.seq, **entry}
    if body:
        entry.update(id=id_of(event), body=body.decode())
    return entry
