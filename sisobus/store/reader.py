"""The one reader of a log. Everything that it returns has passed the checks for sums and gaps."""

import asyncio
import sys
from collections.abc import AsyncGenerator, Sequence
from typing import Any

from redis import ResponseError

from sisobus.domain.errors import Damaged, NotNow
from sisobus.domain.event import Record
from sisobus.domain.state import Head
from sisobus.store import codec
from sisobus.store.connection import Store
from sisobus.store.keys import log_key

PAGE_EVENTS = 512
PAGE_BYTES = 4 << 20

_PICK = """
local entries, room = {}, tonumber(ARGV[1])
for i = 2, #ARGV do
  entries[i - 1] = redis.call('XRANGE', KEYS[1], ARGV[i], ARGV[i])[1] or {'', {}}
  for _, field in ipairs(entries[i - 1][2]) do room = room - #field end
  if room <= 0 then break end
end
return entries
"""


class Reader:
    def __init__(self, store: Store, team: str) -> None:
        self.store = store
        self.team = team
        self.key = log_key(team)
        self.damage: Damaged | None = None
        """The last that any read has met."""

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

    async def holds(self, head: Head) -> bool:
        """Whether this position lies in the log's history."""
        if not head.seq:
            return True
        entries = await self._call("XRANGE", self.key, head.seq, head.seq)
        return bool(entries) and self._decode(entries, [head.seq])[0][0].commit == head.commit

    async def get(self, seqs: Sequence[int]) -> list[Record]:
        records: list[Record] = []
        for start in range(0, len(seqs), PAGE_EVENTS):
            chunk = list(seqs[start : start + PAGE_EVENTS])
            if chunk == list(range(chunk[0], chunk[0] + len(chunk))):
                entries = await self._call("XRANGE", self.key, chunk[0], chunk[-1])
            else:
                entries = await self._call("EVAL", _PICK, 1, self.key, sys.maxsize, *chunk)
            records += self._decode(entries, chunk)
        return records

    async def first_of(self, seqs: Sequence[int], size: int) -> list[Record]:
        """These events, ending with the one that brings them to `size` bytes."""
        entries = await self._call("EVAL", _PICK, 1, self.key, size, *seqs) if seqs else []
        return self._decode(entries, list(seqs[: len(entries)]))

    async def pages(self, after: int, upto: int) -> AsyncGenerator[list[Record], None]:
        """The events in (after, upto]. Pages grow while bodies are small, and shrink when they are not."""

        def fetch(after: int, count: int) -> tuple[range, asyncio.Task[Any]]:
            seqs = range(after + 1, min(after + count, upto) + 1)
            return seqs, asyncio.create_task(self._call("XRANGE", self.key, after + 1, seqs.stop - 1))

        if after >= upto:
            return
        count = 16
        seqs, reply = fetch(after, count)
        try:
            while seqs:
                entries, page_seqs = await reply, seqs
                seqs = range(0)
                if page_seqs[-1] < upto:
                    # Redis prepares the next page while this one is being decoded and folded.
                    seqs, reply = fetch(page_seqs[-1], count)
                    await asyncio.sleep(0)
                page = self._decode(entries, page_seqs)
                size = sum([len(body) for _, body in page]) + 1
                count = max(4, min(PAGE_EVENTS, count * 4, len(page) * PAGE_BYTES // size))
                yield page
        finally:
            if not reply.cancel():
                reply.exception()  # Nobody wants this page any more, nor to hear that it failed.
