"""A log entry: the fields `event` (JSON), `body` (free text) and `crc` (a CRC-32 of each)."""

from typing import Any, Union
from zlib import crc32

import msgspec

from sisobus.domain.catalogue import EVENT_TYPES, UPGRADES
from sisobus.domain.errors import Damaged
from sisobus.domain.event import Event, Record

AnyEvent: Any = Union[tuple(EVENT_TYPES.values())]  # noqa: UP007

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(AnyEvent).decode

Fields = tuple[bytes, bytes, bytes]


def encode(records: list[Record]) -> list[Fields]:
    return [(text := _encode(event), body, b"%08x %08x" % (crc32(text), crc32(body))) for event, body in records]


def damaged(team: str, seq: int, what: str) -> Damaged:
    error = Damaged(
        "log_damaged",
        f"The log of team {team} is damaged at event {seq}: {what}. sisobus changed nothing, and has stopped "
        "that team. `sisobus mend FILE` repairs it from a backup, and `sisobus mend` says what else can be done.",
    )
    error.seq = seq
    return error


def decode(team: str, entries: list[Any], seqs: range | list[int]) -> list[Record]:
    """The entries that Redis returned, checked against their sums and against the seqs that were asked for."""
    records: list[Record] = []
    for seq, (id, fields) in zip(seqs, entries, strict=False):
        if id != b"%d-0" % seq:
            raise damaged(team, seq, "it is missing")
        if len(fields) != 6:
            raise damaged(team, seq, "its fields are not those of an event")
        _, text, _, body, _, sums = fields
        if sums != b"%08x %08x" % (crc32(text), crc32(body)):
            part = "its body" if sums.startswith(b"%08x" % crc32(text)) else "the event"
            raise damaged(team, seq, f"{part} does not match its checksum")
        try:
            event = _decode(text)
        except msgspec.ValidationError:
            event = None
        if event is None or event.v != event.version:
            event = _upgrade(team, seq, text)
        if event.seq != seq:
            raise damaged(team, seq, f"event {event.seq} stands in its place")
        records.append((event, body))
    if len(records) < len(seqs):
        raise damaged(team, seqs[len(records)], "it is missing")
    return records


def decode_fields(team: str, entries: list[Fields], first: int) -> list[Record]:
    """The same checks, for neighbours that come from elsewhere than Redis."""
    seqs = range(first, first + len(entries))
    shaped = [
        (b"%d-0" % seq, (0, event, 0, body, 0, crc)) for seq, (event, body, crc) in zip(seqs, entries, strict=True)
    ]
    return decode(team, shaped, seqs)


def _upgrade(team: str, seq: int, text: bytes) -> Event:
    fields = msgspec.json.decode(text)
    while convert := UPGRADES.get((fields["type"], fields["v"])):
        fields = convert(fields) | {"v": fields["v"] + 1}
    kind = EVENT_TYPES.get(fields["type"])
    if kind is not None and fields["v"] == kind.version:
        try:
            return msgspec.convert(fields, kind)
        except msgspec.ValidationError:
            pass  # A newer release may add a choice, such as a harness, without changing the shape.
    error = Damaged(
        "newer_event",
        f"Event {seq} of team {team} ({fields['type']}, version {fields['v']}) was written by a newer "
        "sisobus, so that team has stopped. Upgrade this one, and run `sisobus down` and `up`.",
    )
    error.seq = seq
    raise error
