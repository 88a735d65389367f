"""The one reader of a log. Everything that it returns has passed the checks for sums and gaps.

Old events come from the archive. A file is on the log before its events leave Redis, so a reader that misses an event
in the one place looks again at what the log says, and finds it in the other.
"""

import asyncio
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, TypeVar

from redis import ResponseError

from sisobus.domain.archive.events import ArchiveSealed
from sisobus.domain.errors import Damaged, NotNow
from sisobus.domain.event import Record, type_of
from sisobus.domain.state import Head
from sisobus.store import codec
from sisobus.store.connection import Store
from sisobus.store.keys import log_key
from sisobus.store.shelf import Lines, Shelf, off_the_loop

R = TypeVar("R")

PAGE_EVENTS = 512
PAGE_BYTES = 4 << 20
PAGE_BLOCKS = 4

_PICK = """
local entries, room = {}, tonumber(ARGV[1])
for i = 2, #ARGV do
  entries[i - 1] = redis.call('XRANGE', KEYS[1], ARGV[i], ARGV[i])[1] or {'', {}}
  for _, field in ipairs(entries[i - 1][2]) do room = room - #field end
  if room <= 0 then break end
end
return entries
"""
_FIRST = "local entry = redis.call('XRANGE', KEYS[1], '-', '+', 'COUNT', 1)[1] return entry and entry[1]"
# Goes back a little way. Gives the entry that starts with ARGV[2], or where to go on, or nothing at the log's start.
_SEEK = """
local from, room = ARGV[1], 1048576
while room > 0 do
  local entries = redis.call('XREVRANGE', KEYS[1], from, '-', 'COUNT', 8)
  if #entries == 0 then return false end
  for _, entry in ipairs(entries) do
    if string.sub(entry[2][2], 1, #ARGV[2]) == ARGV[2] then return entry end
    from, room = '(' .. entry[1], room - 1024 - #(entry[2][4] or '')
  end
end
return from
"""
_SEALED = f'{{"type":"{type_of(ArchiveSealed)}"'
_ABSENT = (b"", ())


class Reader:
    def __init__(self, store: Store, team: str) -> None:
        self.store = store
        self.team = team
        self.key = log_key(team)
        self.damage: Damaged | None = None
        """The last that any read has met."""
        self.changing = asyncio.Lock()
        """Held by whoever trims the log or replaces entries of it. Appends and reads go on."""
        self.edition = 0
        """Goes up when entries are replaced. What was made from an earlier one may hold what is now erased."""
        self.forget()

    def forget(self) -> None:
        """What is known of the archive, since the log may be another now."""
        self._shelf = Shelf(self.team, None)

    def _decode(self, entries: list[Any], seqs: range | list[int]) -> list[Record]:
        try:
            return codec.decode(self.team, entries, seqs)
        except Damaged as error:
            self.damage = error
            raise

    async def _call(self, *words: str | int) -> Any:
        try:
            return await self.store.call(*words)
        except ResponseError as error:
            if "WRONGTYPE" in str(error):
                raise codec.damaged(self.team, 1, f"{self.key} is not a stream") from error
            raise NotNow("store_unavailable", f"Redis refused a read: {error}. Run `sisobus doctor`.") from error

    async def last_seq(self) -> int:
        """The last that was ever added, even if someone has since deleted it: that must show as a gap."""
        if not await self._call("EXISTS", self.key):
            return 0
        info = await self._call("XINFO", "STREAM", self.key)
        return int(info[info.index(b"last-generated-id") + 1].partition(b"-")[0])

    async def first_seq(self) -> int:
        """The first that Redis has, or 0."""
        return _seq_in(await self._call("EVAL", _FIRST, 1, self.key) or b"0")

    async def shelf(self) -> Shelf:
        """The archive as it is now."""
        while True:
            floor = await self.first_seq()
            found = b"+" if floor > 1 else None
            while isinstance(found, bytes):
                found = await self._call("EVAL", _SEEK, 1, self.key, found.decode(), _SEALED)
            if floor == await self.first_seq():
                break
        sealed = self._decode([found], [_seq_in(found[0])])[0][0] if found else None
        assert sealed is None or isinstance(sealed, ArchiveSealed)
        if (floor, sealed) != (self._shelf.floor, self._shelf.sealed):
            self._shelf = Shelf(self.team, self.store.archive, floor, sealed)
        return self._shelf

    async def _fetch(self, read: Callable[[Shelf], Awaitable[R | None]]) -> R | None:
        """Read again for as long as a miss can be put down to a trim or a new file."""
        while True:
            shelf = self._shelf
            try:
                if (entries := await read(shelf)) is not None or await self.shelf() is shelf:
                    return entries
            except Damaged as error:
                if await self.shelf() is shelf:
                    self.damage = error
                    raise

    async def _pick(self, seqs: list[int], size: int = sys.maxsize) -> list[Any]:
        entries: list[Any] = []

        async def read(shelf: Shelf) -> list[Any] | None:
            nonlocal entries
            old = [seq for seq in seqs if 0 < seq <= shelf.end] if shelf.end else []
            new = [seq for seq in seqs if not 0 < seq <= shelf.end] if old else seqs
            if not new:
                entries = []
            elif size == sys.maxsize and new == list(range(new[0], new[0] + len(new))):
                entries = await self._call("XRANGE", self.key, new[0], new[-1])
                if len(entries) < len(new):
                    there = {_seq_in(entry[0]): entry for entry in entries}
                    entries = [there.get(seq, _ABSENT) for seq in new]
            else:
                entries = await self._call("EVAL", _PICK, 1, self.key, size, *new)
            if old:
                filed = _as_entries(old, await off_the_loop(partial(shelf.pick, old, size)))
                entries = _in_order(
                    seqs, dict(zip(old, filed, strict=False)) | dict(zip(new, entries, strict=False)), size
                )
            return entries if all(id for id, _ in entries) else None

        return await self._fetch(read) or entries

    async def holds(self, head: Head) -> bool:
        """Whether this position lies in the log's history."""
        if not head.seq:
            return True
        entries = await self._pick([head.seq])
        return bool(entries[0][0]) and self._decode(entries, [head.seq])[0][0].commit == head.commit

    async def get(self, seqs: Sequence[int]) -> list[Record]:
        records: list[Record] = []
        for start in range(0, len(seqs), PAGE_EVENTS):
            chunk = list(seqs[start : start + PAGE_EVENTS])
            records += self._decode(await self._pick(chunk), chunk)
        return records

    async def stored(self, seqs: Sequence[int]) -> list[codec.Fields]:
        """The same events, checked in the same way, but as the bytes that were stored."""
        found: list[codec.Fields] = []
        for start in range(0, len(seqs), PAGE_EVENTS):
            chunk = list(seqs[start : start + PAGE_EVENTS])
            self._decode(entries := await self._pick(chunk), chunk)
            found += [tuple(fields[1::2]) for _, fields in entries]
        return found

    async def first_of(self, seqs: Sequence[int], size: int) -> list[Record]:
        """These events, ending with the one that brings them to `size` bytes."""
        entries = await self._pick(list(seqs), size) if seqs else []
        return self._decode(entries, list(seqs[: len(entries)]))

    async def _stretch(self, after: int, upto: int, count: int) -> tuple[range, list[Any] | Lines]:
        seqs = range(after + 1, min(after + count, upto) + 1)

        async def read(shelf: Shelf) -> list[Any] | Lines | None:
            if after < shelf.end:
                return await off_the_loop(partial(shelf.lines, after, min(upto, shelf.end), PAGE_BLOCKS))
            entries: list[Any] = await self._call("XRANGE", self.key, seqs[0], seqs[-1])
            return entries if entries and _seq_in(entries[0][0]) == seqs[0] else None

        entries = await self._fetch(read) or [_ABSENT]
        return entries.seqs if isinstance(entries, Lines) else seqs[: len(entries)], entries

    async def _pages(self, after: int, upto: int) -> AsyncGenerator[tuple[list[Any] | Lines, list[Record]], None]:
        """Pages grow while bodies are small, and shrink when they are not."""
        if after >= upto:
            return
        count = 16
        reply = asyncio.create_task(self._stretch(after, upto, count))
        try:
            while after < upto:
                seqs, entries = await reply
                if (after := seqs[-1]) < upto:
                    # The next page is prepared while this one is being decoded and folded.
                    reply = asyncio.create_task(self._stretch(after, upto, count))
                    await asyncio.sleep(0)
                if isinstance(entries, Lines):
                    page = entries.records() or self._decode(_as_entries(seqs, entries.fields()), seqs)
                else:
                    page = self._decode(entries, seqs)
                size = sum([len(body) for _, body in page]) + 1
                count = max(4, min(PAGE_EVENTS, count * 4, len(page) * PAGE_BYTES // size))
                yield entries, page
        finally:
            if not reply.cancel():
                reply.exception()  # Nobody wants this page any more, nor to hear that it failed.

    async def pages(self, after: int, upto: int) -> AsyncGenerator[list[Record], None]:
        """The events in (after, upto]."""
        async with aclosing(self._pages(after, upto)) as pages:
            async for _, page in pages:
                yield page

    async def entries(self, after: int, upto: int) -> AsyncGenerator[list[codec.Fields], None]:
        """The same events, checked in the same way, but as the bytes that were stored."""
        async with aclosing(self._pages(after, upto)) as pages:
            async for entries, page in pages:
                if isinstance(entries, Lines):
                    yield entries.fields()
                else:
                    yield [(fields[1], fields[3], fields[5]) for _, fields in entries[: len(page)]]


def _seq_in(id: bytes) -> int:
    return int(id.partition(b"-")[0])


def _as_entries(seqs: Sequence[int], found: list[codec.Fields]) -> list[Any]:
    """In the shape that Redis gives them."""
    return [
        (b"%d-0" % seq, (b"event", event, b"body", body, b"crc", crc))
        for seq, (event, body, crc) in zip(seqs, found, strict=False)
    ]


def _in_order(seqs: list[int], found: dict[int, Any], room: int) -> list[Any]:
    entries = []
    for seq in seqs:
        if room <= 0 or seq not in found:
            break
        entries.append(found[seq])
        room -= sum(map(len, found[seq][1]))
    return entries
