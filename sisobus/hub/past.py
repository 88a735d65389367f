"""A team's state at an earlier event. Someone who moves back and forth in time folds the log only once."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from weakref import WeakKeyDictionary

import msgspec

from sisobus.domain import rules
from sisobus.domain.state import Head, State
from sisobus.store.reader import Reader

MILESTONES = 32
"""More make each move shorter, and each is a compressed snapshot in memory."""
LEAST_SPACING = 2000
IDLE_SECONDS = 300


class _Trail:
    def __init__(self, reader: Reader) -> None:
        self.lock = asyncio.Lock()
        self.expiry: asyncio.TimerHandle | None = None
        self._edition = reader.edition
        self._state, self._milestones, self._furthest = State(reader.team), dict[int, bytes](), Head()

    def forget(self) -> None:
        self._state, self._milestones, self._furthest = State(self._state.team), {}, Head()

    async def go_to(self, seq: int, head: int, reader: Reader) -> State:
        if self._edition != reader.edition or not await reader.holds(self._furthest):  # Erased, or restored.
            self.forget()
            self._edition = reader.edition
        nearest = max((at for at in self._milestones if at <= seq), default=0)
        if not nearest <= self._state.seq <= seq:
            saved = await asyncio.to_thread(zlib.decompress, self._milestones[nearest]) if nearest else None
            self._state = msgspec.msgpack.decode(saved, type=State) if saved else State(reader.team)
        state, spacing = self._state, max(LEAST_SPACING, head // MILESTONES)
        async with aclosing(reader.pages(state.seq, seq)) as pages:
            async for page in pages:
                rules.fold(state, (event for event, _ in page))
                if state.seq > self._furthest.seq:
                    self._furthest = state.head
                if state.seq >= max(self._milestones, default=0) + spacing:
                    self._milestones[state.seq] = await asyncio.to_thread(
                        zlib.compress, msgspec.msgpack.encode(state), 1
                    )
        return state


_trails = WeakKeyDictionary[Reader, _Trail]()


def forget(reader: Reader) -> None:
    if (trail := _trails.pop(reader, None)) and trail.expiry:
        trail.expiry.cancel()


@asynccontextmanager
async def state_at(reader: Reader, seq: int, head: int) -> AsyncIterator[State]:
    """The state is only lent: the next caller folds it on."""
    trail = _trails.get(reader) or _trails.setdefault(reader, _Trail(reader))
    async with trail.lock:
        if trail.expiry:
            trail.expiry.cancel()
        try:
            yield await trail.go_to(seq, head, reader)
        finally:
            trail.expiry = asyncio.get_running_loop().call_later(IDLE_SECONDS, trail.forget)
