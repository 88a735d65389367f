"""A log's state and history index, kept in a folder and caught up from the log."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import aclosing, suppress
from pathlib import Path

import msgspec

from sisobus.config.files import write_private
from sisobus.domain.rules import fold
from sisobus.domain.state import Head, State
from sisobus.store import snapshots
from sisobus.store.append import wait_for_replicas
from sisobus.store.index import Index
from sisobus.store.reader import Reader

SAVE_EVERY = 2000
"""Events. Fewer costs writes; more lengthens the tail that a restart after a crash must fold."""
BULK_EVENTS = 20_000

SNAPSHOT = "snapshot"
INDEX = "index.sqlite"
SEEN = "seen"

logger = logging.getLogger(__name__)


class Projection:
    def __init__(self, reader: Reader, folder: Path) -> None:
        self.reader = reader
        self.folder = folder
        self.state = State(reader.team)
        self.index = Index(folder / INDEX)
        self.rolled_back_from = 0
        """An event that this host had seen, and that the log turned out not to hold."""
        self._snapshot_seq = 0
        self._noted: Head | None = None

    async def load(
        self, upto: int | None = None, progress: Callable[[int], None] | None = None, state: State | None = None
    ) -> None:
        """Start from `state` or the snapshot, if the log still holds that position, and fold the rest."""
        reader, index = self.reader, self.index
        reader.forget()
        if upto is None:
            upto = await reader.last_seq()
            # What only the primary has may go in a failover, and the index would take that for a loss.
            await wait_for_replicas(reader.store)
        state = state or snapshots.load(self.folder / SNAPSHOT)
        if state is None or not await reader.holds(state.head):
            state = State(reader.team)
        seen, indexed = max(index.head, self._last_noted(), key=lambda head: head.seq), await reader.holds(index.head)
        if not (indexed and await reader.holds(seen)):
            logger.error("The log of %s no longer holds event %s. Was it restored?", reader.team, seen.seq)
            self.rolled_back_from = seen.seq
            self.note(Head())
        if not indexed or not index.path.exists():
            index.clear()
        start = self._snapshot_seq = state.seq
        async with aclosing(reader.pages(min(state.seq, index.head.seq), upto)) as pages:
            async for page in pages:
                events = [event for event, _ in page]
                before = events[0].seq - 1
                fold(state, events[state.seq - before :])
                index.add(events[index.head.seq - before :])
                if index.pending_events >= BULK_EVENTS:
                    await index.flush()
                if progress:
                    progress(events[-1].seq)
        if 0 < start < state.archive.refolded:  # As on a standby, whose snapshot has what was erased since.
            (self.folder / SNAPSHOT).unlink(missing_ok=True)
            await self.load(upto, progress, State(reader.team))
        else:
            self.state = state

    def note(self, head: Head) -> None:
        """How far the log has got. The index is saved too seldom to show a small loss after the hub is killed."""
        if head != self._noted:
            with suppress(OSError):
                (self.folder / SEEN).write_bytes(msgspec.json.encode(head))
                self._noted = head

    def _last_noted(self) -> Head:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode((self.folder / SEEN).read_bytes(), type=Head)
        return Head()

    def snapshot_due(self) -> bool:
        # A snapshot costs as much as the state is large, so a large state is saved less often.
        held = sum(len(inbox.mail) for inbox in self.state.inboxes.values())
        return self.state.seq - self._snapshot_seq >= max(SAVE_EVERY, held // 2)

    def take_snapshot(self) -> bytes:
        self._snapshot_seq = self.state.seq
        return snapshots.encode(self.state)

    async def save(self, snapshot: bytes | None) -> None:
        await self.index.flush()
        if snapshot is not None:
            await asyncio.to_thread(write_private, str(self.folder / SNAPSHOT), snapshot)

    def adopt(self, built: Path) -> None:
        """Swap in the files that a replay left in `built`."""
        self.index.discard()
        try:
            for name in (INDEX, SNAPSHOT):
                (built / name).replace(self.folder / name)
        finally:
            self.index = Index(self.folder / INDEX)
