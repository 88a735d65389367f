import msgspec

from sisobus.domain.event import Event
from sisobus.domain.history.commands import Entry
from sisobus.domain.ids import id_of


def entry_from(event: Event, body: bytes) -> Entry:
    entry: Entry = msgspec.to_builtins(event)
    entry = {"seq": event.seq, **entry}
    if body:
        entry.update(id=id_of(event), body=body.decode())
    return entry
