"""The steps of moving events out of Redis. Each can be repeated, and the caller holds `reader.changing`."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import aclosing
from functools import partial
from pathlib import Path

from redis import ResponseError

from sisobus.domain.archive.events import ArchiveSealed
from sisobus.domain.archive.state import Segment
from sisobus.domain.errors import Damaged, NotNow
from sisobus.domain.state import Head
from sisobus.store import lease, segments
from sisobus.store.codec import Fields
from sisobus.store.keys import LEASE
from sisobus.store.reader import Reader
from sisobus.store.shelf import Shelf, off_the_loop

FILE_EVENTS = 50_000
FILE_BYTES = 32 << 20
"""A file's events are in memory while it is written, and leave Redis in one step."""

# The entry that is named by ARGV[3] lists the file. If a failover has taken it back, nothing may go.
_TRIM = """
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 'lease' end
local seal = redis.call('XRANGE', KEYS[2], ARGV[3], ARGV[3])[1]
if not (seal and string.find(seal[2][2], ARGV[4], 1, true)) then return 'seal' end
redis.call('XTRIM', KEYS[2], 'MINID', ARGV[2])
return 'ok'
"""
_NAME = re.compile(rf"\d+-(\d+)-([0-9a-f]+)-[0-9a-f]+{re.escape(segments.SUFFIX)}")


async def memory_of(reader: Reader) -> int:
    try:
        return int(await reader.store.call("MEMORY", "USAGE", reader.key, "SAMPLES", 0) or 0)
    except ResponseError:
        return 0  # A managed server may forbid it. The number of events then decides alone.


async def _read(reader: Reader, after: int, upto: int, room: int) -> list[Fields]:
    entries: list[Fields] = []
    async with aclosing(reader.entries(after, upto)) as pages:
        async for page in pages:
            entries += page
            if (room := room - sum([len(event) + len(body) for event, body, _ in page])) <= 0:
                break
    return entries


async def write_next(reader: Reader, folder: Path, floor: int, upto: int) -> Segment:
    entries = await _read(reader, floor - 1, min(upto, floor + FILE_EVENTS - 1), FILE_BYTES)
    [(last, _)] = await reader.get([floor + len(entries) - 1])
    name = segments.name_for(floor, last.seq, last.commit)
    return await off_the_loop(partial(segments.write, folder, name, floor, entries))


def _content(shelf: Shelf, segment: Segment) -> list[Fields]:
    return shelf.pick(range(segment.first, segment.last + 1), sys.maxsize)


async def is_sound(reader: Reader, sealed: ArchiveSealed, segment: Segment) -> bool:
    """Whether a listed file has just what Redis still has."""
    try:
        filed = await off_the_loop(
            partial(_content, Shelf(reader.team, reader.store.archive, sys.maxsize, sealed), segment)
        )
    except Damaged:
        return False
    return filed == await _read(reader, segment.first - 1, segment.last, sys.maxsize)


async def trim(reader: Reader, holder: str, segment: Segment, seal: int) -> None:
    verdict = await reader.store.call("EVAL", _TRIM, 2, LEASE, reader.key, holder, segment.last + 1, seal, segment.name)
    if verdict == b"lease":
        raise lease.held_elsewhere()
    if verdict != b"ok":
        raise NotNow("out_of_step", f"The log of team {reader.team} changed behind the hub's back. Try again.")


def gather(shelf: Shelf, folder: Path) -> None:
    """Copy in the files that are still in an earlier folder. One that is nowhere is damage."""
    for segment in shelf.files:
        if not (folder / segment.name).exists():
            segments.write(folder, segment.name, segment.first, _content(shelf, segment))


def _names_in(folders: Sequence[Path]) -> list[Path]:
    return [folder / name for folder in folders if folder.is_dir() for name in os.listdir(folder)]


def _is_second_copy(path: Path, shelf: Shelf, segment: Segment) -> bool:
    """In a folder that the archive has left. The one in use is read through before this one goes."""
    if segment.last > shelf.end or path.samefile(shelf.path_of(segment)):
        return False
    return bool(_content(shelf, segment))


async def tidy(reader: Reader, holder: str, folders: Sequence[Path]) -> None:
    """Remove what a kill or an erasure left behind. A file of events that this log does not hold always stays."""
    found = await off_the_loop(partial(_names_in, folders))
    if await reader.store.call("GET", LEASE) not in (None, holder.encode()):  # So no file is a later hub's.
        raise lease.held_elsewhere()
    shelf = await reader.shelf()
    listed = {one.name: one for one in shelf.sealed.files} if shelf.sealed else {}
    for path in found:
        if segment := listed.get(path.name):
            is_spare = await off_the_loop(partial(_is_second_copy, path, shelf, segment))
        elif named := _NAME.fullmatch(path.name):
            is_spare = await reader.holds(Head(int(named[1]), named[2]))
        else:
            is_spare = path.name.endswith(segments.UNFINISHED)
        if is_spare:
            await off_the_loop(partial(path.unlink, missing_ok=True))
