"""Pacing the worker that follows transcripts, and having it catch up for a caller who is waiting."""

import asyncio

from sisobus.domain.names import SYSTEM
from sisobus.domain.state import State
from sisobus.hub.waiting import Waiting

ROUND_SECONDS = 1.0
"""How late a budget may notice a request."""
CATCH_UP_SECONDS = 5
"""After this the caller gets what is known. The follower may be starting, or deep in a large file."""

_FOLLOWER = "the follower on "


class Rounds:
    def __init__(self, waiting: Waiting) -> None:
        self._waiting = waiting
        self._next: dict[str, asyncio.Future[None]] = {}
        self._current: dict[str, asyncio.Future[None]] = {}

    async def catch_up(self, *states: State) -> None:
        """Return when all that their transcripts held at this moment is on the log."""
        hosts = {
            one.host for state in states for one in state.usage.followed.values() if one.host not in state.hosts.lost
        }
        if hosts:
            rounds = [self._next.setdefault(host, asyncio.get_running_loop().create_future()) for host in hosts]
            self._waiting.touch(SYSTEM, [_FOLLOWER + host for host in hosts])
            await asyncio.wait(rounds, timeout=CATCH_UP_SECONDS)

    async def begin(self, host: str) -> bool:
        """End that host's last round, and wait for the next. Says whether someone is waiting for that one."""
        if ended := self._current.pop(host, None):
            ended.set_result(None)
        if host not in self._next:
            await self._waiting.until_touched(SYSTEM, _FOLLOWER + host, ROUND_SECONDS)
        if awaited := self._next.pop(host, None):
            self._current[host] = awaited
        return awaited is not None
