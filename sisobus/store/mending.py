"""Carrying out what `mend` has worked out, in the hub or in its stead."""

from msgspec import Struct

from sisobus.domain.archive.events import ArchiveSealed
from sisobus.domain.errors import NotNow
from sisobus.domain.event import Event
from sisobus.store import codec, survey
from sisobus.store.codec import Fields
from sisobus.store.reader import Reader
from sisobus.store.replacing import replace

PLAN = "mend-{}.plan"


class Plan(Struct):
    last: int
    """Where the log ended when this was made."""
    entries: dict[int, Fields]
    """Those that go into it, and after them the events that tell of it."""


async def carry_out(reader: Reader, holder: str, plan: Plan) -> None:
    """Sealed files come first, and the record goes in with the rest. After a kill, `mend` finds what is left."""
    if await survey.last_seq(reader) != plan.last:
        raise NotNow("history_changed", f"The log of {reader.team} has changed meanwhile. Run `sisobus mend` again.")
    end, listed = (await survey.shelf_of(reader)).trimmed, list[Event]()
    entries = {seq: fields for seq, fields in plan.entries.items() if seq > end}

    async def record(sealed: ArchiveSealed) -> None:
        listed.append(sealed)

    if filed := {seq: fields for seq, fields in plan.entries.items() if seq <= end}:
        await replace(reader, holder, filed, record)
    for event in listed:
        [(last, _)] = codec.decode_fields(reader.team, [entries[max(entries)]], max(entries))
        event.seq, event.v, event.at, event.actor = last.seq + 1, event.version, last.at, last.actor
        event.commit = last.commit
        [entries[event.seq]] = codec.encode([(event, b"")])
    await replace(reader, holder, entries)
