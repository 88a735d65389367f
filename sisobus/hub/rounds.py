"""Pacing the worker that follows transcripts, and having it catch up for a caller who is waiting."""

import asyncio

from sisobus.domain.names import SYSTEM
from sisobus.domain.state import State
from sisobus.hub.waiting import Waiting

ROUND_SECONDS = 1.0
"""How late a budget may notice a request."""
CATCH_UP_SECONDS = 5
"""After this the caller gets what is known. The follower may be starting, or deep in a large file."""

_FOLLOWER = "the follower"


class Rounds:
    def __init__(self, waiting: Waiting) -> None:
        self._waiting = waiting
        self._next: asyncio.Future[None] | None = None
        self._current: asyncio.Future[None] | None = None

    async def catch_up(self, *states: State) -> None:
        """Return when all that their transcripts held at this moment is on the log."""
        if any(state.usage.followed for state in states):
            self._next = self._next or asyncio.get_running_loop().create_future()
            self._waiting.touch(SYSTEM, [_FOLLOWER])
            await asyncio.wait([self._next], timeout=CATCH_UP_SECONDS)

    async def begin(self) -> bool:
        """End the last round, and wait for the next. Says whether someone is waiting for that one."""
        if self._current:
            self._current.set_result(None)
            self._current = None
        if not self._next:
            await self._waiting.until_touched(SYSTEM, _FOLLOWER, ROUND_SECONDS)
        self._current, self._next = self._next, None
        return self._current is not None
