"""A team's state at an earlier event. Someone who moves back and forth in time folds the log only once."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime
from itertools import takewhile
from typing import NamedTuple
from weakref import WeakKeyDictionary

import msgspec

from sisobus.domain import rules
from sisobus.domain.event import EPOCH
from sisobus.domain.state import Head, State
from sisobus.store.reader import Reader

MILESTONES = 32
"""More make each move shorter, and each is a compressed snapshot in memory."""
LEAST_SPACING = 2000
IDLE_SECONDS = 300

_FOR_EVER = datetime.max.replace(tzinfo=UTC)


class _Milestone(NamedTuple):
    latest: datetime
    """The latest time of any event so far. The last event's may be earlier, since a clock can be set back."""
    snapshot: bytes


class _Trail:
    def __init__(self, reader: Reader) -> None:
        self.lock = asyncio.Lock()
        self.expiry: asyncio.TimerHandle | None = None
        self._edition, self._team = reader.edition, reader.team
        self.forget()

    def forget(self) -> None:
        self._state, self._latest = State(self._team), EPOCH
        self._milestones, self._furthest = dict[int, _Milestone](), Head()

    async def _start_before(self, seq: int, until: datetime) -> None:
        nearest = max((at for at, one in self._milestones.items() if at <= seq and one.latest <= until), default=0)
        if nearest <= self._state.seq <= seq and self._latest <= until:
            return
        if milestone := self._milestones.get(nearest):
            saved = await asyncio.to_thread(zlib.decompress, milestone.snapshot)
            self._state, self._latest = msgspec.msgpack.decode(saved, type=State), milestone.latest
        else:
            self._state, self._latest = State(self._team), EPOCH

    async def go_to(self, seq: int, until: datetime, head: int, reader: Reader) -> State:
        if self._edition != reader.edition or not await reader.holds(self._furthest):  # Erased, or restored.
            self.forget()
            self._edition = reader.edition
        await self._start_before(seq, until)
        state, spacing = self._state, max(LEAST_SPACING, head // MILESTONES)
        async with aclosing(reader.pages(state.seq, seq)) as pages:
            async for page in pages:
                events = list(takewhile(lambda event: event.at <= until, (event for event, _ in page)))
                rules.fold(state, events)
                self._latest = max([self._latest, *(event.at for event in events)])
                if state.seq > self._furthest.seq:
                    self._furthest = state.head
                if state.seq >= max(self._milestones, default=0) + spacing:
                    snapshot = await asyncio.to_thread(zlib.compress, msgspec.msgpack.encode(state), 1)
                    self._milestones[state.seq] = _Milestone(self._latest, snapshot)
                if len(events) < len(page):
                    break
        return state


_trails = WeakKeyDictionary[Reader, _Trail]()


def forget(reader: Reader) -> None:
    if (trail := _trails.pop(reader, None)) and trail.expiry:
        trail.expiry.cancel()


@asynccontextmanager
async def state_at(reader: Reader, seq: int, head: int, until: datetime | None = None) -> AsyncIterator[State]:
    """After `seq`, or before the first event later than `until`. It is only lent: the next caller folds it on."""
    trail = _trails.get(reader) or _trails.setdefault(reader, _Trail(reader))
    async with trail.lock:
        if trail.expiry:
            trail.expiry.cancel()
        try:
            yield await trail.go_to(seq, until or _FOR_EVER, head, reader)
        finally:
            trail.expiry = asyncio.get_running_loop().call_later(IDLE_SECONDS, trail.forget)
