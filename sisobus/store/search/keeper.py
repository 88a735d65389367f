"""Keeps one log's search index up with the log, and runs lookups on it, all away from the event loop."""

import asyncio
import logging
import sqlite3
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from sisobus.domain.errors import Damaged, NotNow, Refused, error_for
from sisobus.domain.event import Record
from sisobus.domain.state import Head
from sisobus.store.index import remove_database
from sisobus.store.reader import Reader
from sisobus.store.search import filler, tables

R = TypeVar("R")

FILE = "search.sqlite"
SHORT_EVENTS = 1000
SHORT_BYTES = 1 << 20
"""A stretch within both is added in the hub, in less time than a filler takes to start."""
LOOKUP_SECONDS = 8
"""Less than a client waits before it takes the hub for dead."""
FOLLOW_EVENTS = 20_000
"""How far an index that exists may fall behind unasked. Fewer starts more fillers; more delays the next search."""

# Not the loop's own threads, which sends need too. One for changes, so that they are made in order.
_CHANGES = ThreadPoolExecutor(1, "search-changes")
LOOKUPS = ThreadPoolExecutor(4, "search-lookups")

logger = logging.getLogger(__name__)


class Keeper:
    def __init__(self, reader: Reader, folder: Path) -> None:
        self._reader, self._path = reader, folder / FILE
        self._filling: asyncio.Task[int] | None = None
        self._followed = self._discards = 0
        self._closed = False

    async def look(self, upto: int, deadline: float, lookup: Callable[[sqlite3.Connection], R]) -> R:
        """Run a lookup once the index has event `upto`. A broken index is made anew."""
        trouble: Exception | None = None
        for _ in range(3):
            discards = self._discards
            try:
                await self._reach(upto, deadline)
                discards = self._discards
                found, reached = await self._run(lookup)
                if reached >= upto:  # Otherwise it was replaced in between.
                    return found
            except (sqlite3.Error, OSError) as error:
                logger.warning("The search index of %s failed: %s", self._reader.team, trouble := error)
                if discards == self._discards:
                    await self.discard()
        raise NotNow("index_damaged", f"The search index cannot be kept ({trouble}). Run `sisobus doctor`.")

    def follow(self, head: int) -> None:
        if head - self._followed >= FOLLOW_EVENTS:
            self._followed = head
            if self._path.exists():
                self._fill(head)

    async def discard(self) -> None:
        self._discards += 1
        if self._filling:
            self._filling.cancel()
        with suppress(OSError):  # The next use says what is wrong with the folder.
            await _change(lambda: remove_database(self._path))

    async def close(self) -> None:
        self._closed = True
        if self._filling:
            self._filling.cancel()
            await asyncio.wait([self._filling])

    def _fill(self, upto: int) -> asyncio.Task[int]:
        """The one task that writes. It goes on when those who wait for it leave."""
        if self._filling is None or self._filling.done():
            self._filling = asyncio.create_task(self._catch_up(upto))
            self._filling.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._filling

    async def _reach(self, upto: int, deadline: float) -> None:
        while not self._closed:
            filling = self._fill(upto)
            await asyncio.wait([filling], timeout=max(0, deadline - asyncio.get_running_loop().time()))
            if not filling.done():
                head = await _change(lambda: tables.position(self._path)) or Head()
                raise NotNow(
                    "still_working",
                    f"The search index of team {self._reader.team} has reached event {head.seq:,} of {upto:,}, "
                    "and is still being built. It answers once it has caught up.",
                )
            if not filling.cancelled() and filling.result() >= upto:
                return
        raise NotNow("hub_stopping", "The hub is stopping. `sisobus up` starts it again.")

    async def _catch_up(self, upto: int) -> int:
        """How far the index is then known to be."""
        path = self._path
        head = await _change(lambda: tables.position(path))
        if head is None or not await self._reader.holds(head):
            await _change(lambda: tables.create(path))
            head = Head()
        self._followed = upto
        if head.seq >= upto:
            return head.seq
        if records := await self._short_stretch(head.seq, upto):
            return upto if await _change(lambda: tables.add(path, head, records)) else 0
        await self._run_filler(head, upto)
        return 0

    async def _short_stretch(self, after: int, upto: int) -> list[Record] | None:
        if upto - after > SHORT_EVENTS:
            return None
        records, size = list[Record](), 0
        async with aclosing(self._reader.pages(after, upto)) as pages:
            async for page in pages:
                records += page
                if (size := size + sum([len(body) for _, body in page])) > SHORT_BYTES:
                    return None
        return records

    async def _run_filler(self, after: Head, upto: int) -> None:
        store = self._reader.store
        order = filler.Order(store.url, store.archive, self._reader.team, str(self._path), after, upto)
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(sys.executable, "-Pm", filler.__name__, stdin=pipe, stdout=pipe)
        assert process.stdin is not None and process.stdout is not None
        try:
            process.stdin.write(msgspec.json.encode(order) + b"\n")  # The URL may hold a password.
            complaint = await process.stdout.read()
            status = await process.wait()
        finally:
            process.stdin.close()
        if complaint:
            if (
                msgspec.json.decode(complaint)[0] == Damaged.status
            ):  # The hub's own reader must meet it, to stop the team.
                async with aclosing(self._reader.pages(after.seq, upto)) as pages:
                    async for _ in pages:
                        pass
            raise error_for(*msgspec.json.decode(complaint))
        if status:
            raise OSError(f"its filler ended with status {status}")

    async def _run(self, lookup: Callable[[sqlite3.Connection], R]) -> tuple[R, int]:
        running: list[sqlite3.Connection] = []

        def run() -> tuple[R, int]:
            with tables.opened(self._path) as db:
                running.append(db)
                db.execute("BEGIN")  # All its statements see the same index.
                reached = tables.position_in(db).seq
                return lookup(db), reached

        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(LOOKUPS, run)
        except TimeoutError:
            advice = "Make any prefix* longer, or ask again when the hub is less busy."
            raise Refused("too_slow", f"The search was stopped at its limit of {LOOKUP_SECONDS} s. {advice}") from None
        finally:
            for db in running:  # It is closed by now, unless nobody wants its answer any more.
                with suppress(sqlite3.ProgrammingError):
                    db.interrupt()


async def _change(work: Callable[[], R]) -> R:
    return await asyncio.get_running_loop().run_in_executor(_CHANGES, work)
