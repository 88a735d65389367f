"""Reading on through damage, which only `mend` does. It tells of every event what is left of it."""

from collections.abc import AsyncIterator
from typing import Any, NamedTuple
from zlib import crc32

from redis import ResponseError

from sisobus.domain.errors import Damaged
from sisobus.domain.event import Event
from sisobus.store import codec
from sisobus.store.reader import Reader
from sisobus.store.shelf import Shelf

PAGE_EVENTS = 128


class Found(NamedTuple):
    seq: int
    event: Event | None = None
    body: bytes | None = None
    """Like the event, it is None unless its checksum proves it."""
    sound: bool = False


def _is_near(stored: bytes, right: bytes) -> bool:
    """A change to the content alters its sum all over, so a sum that differs in one place was itself hit."""
    return len(stored) == len(right) and sum(one != other for one, other in zip(stored, right, strict=True)) <= 1


def _examine(team: str, seq: int, fields: Any) -> Found:
    if len(fields) != 3:
        return Found(seq)
    try:
        return Found(seq, *codec.decode_fields(team, [fields], seq)[0], sound=True)
    except Damaged as error:
        if error.code == "newer_event":
            raise
    text, body, sums = fields
    kept = body if _is_near(sums[9:], b"%08x" % crc32(body)) else None
    if not _is_near(sums[:8], b"%08x" % crc32(text)):
        return Found(seq, None, kept)
    try:
        return Found(seq, codec.decode_fields(team, [(text, b"", b"%08x 00000000" % crc32(text))], seq)[0][0], kept)
    except Damaged as error:
        if error.code == "newer_event":
            raise
        return Found(seq)


async def last_seq(reader: Reader) -> int:
    try:
        return await reader.last_seq()
    except Damaged:  # The key is no stream.
        return 0


async def shelf_of(reader: Reader) -> Shelf:
    try:
        return await reader.shelf()
    except Damaged:  # The list of files is what is damaged.
        return Shelf(reader.team, None)


def _examine_all(team: str, first: int, page: list[Any]) -> list[Found]:
    """Nearly every page is sound, and is quicker to decode as a whole."""
    try:
        if all(len(fields) == 3 for fields in page):
            return [Found(event.seq, event, body, True) for event, body in codec.decode_fields(team, page, first)]
    except Damaged:
        pass
    return [_examine(team, seq, fields) for seq, fields in enumerate(page, first)]


async def _in_redis(reader: Reader, after: int, upto: int) -> list[Any]:
    """Nothing stands for each entry that is missing."""
    try:
        entries = await reader.store.call("XRANGE", reader.key, after + 1, upto)
    except ResponseError as error:
        if "WRONGTYPE" not in str(error):
            raise
        entries = []
    there = {id: tuple(fields[1::2]) for id, fields in entries}
    return [there.get(b"%d-0" % seq, ()) for seq in range(after + 1, upto + 1)]


async def survey(reader: Reader, upto: int) -> AsyncIterator[Found]:
    """Each seq from 1, in order. An event from a newer sisobus is no damage, and is raised."""
    shelf, seq = await shelf_of(reader), 0
    while seq < upto:
        if seq >= shelf.end:
            page = await _in_redis(reader, seq, min(seq + PAGE_EVENTS, upto))
        else:
            try:
                page = shelf.stretch(seq, min(upto, shelf.end), 1)
            except Damaged:
                page = [()]
        for found in _examine_all(reader.team, seq + 1, page):
            yield found
        seq += len(page)
