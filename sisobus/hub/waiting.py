"""Sleeping until something happens, so that no reader has to poll."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable

from sisobus.domain.errors import NotNow

ANYTHING = "*"


class Waiting:
    def __init__(self) -> None:
        self._sleepers: defaultdict[tuple[str, str], set[asyncio.Future[None]]] = defaultdict(set)
        self._stopping = False

    async def until_touched(self, team: str, name: str, seconds: float) -> None:
        """Return when an event concerns `name`, or the time is up. The caller then looks again."""
        loop = asyncio.get_running_loop()
        sleepers = self._sleepers[team, name]
        sleepers.add(woken := loop.create_future())
        timer = loop.call_later(max(0.001, seconds), _wake, [woken])
        try:
            if not self._stopping:
                await woken
        finally:
            timer.cancel()
            sleepers.discard(woken)
            if not sleepers:
                self._sleepers.pop((team, name), None)
        if self._stopping:
            raise NotNow("hub_stopping", "The hub is stopping. `sisobus up` starts it again.")

    def touch(self, team: str, names: Iterable[str] | None) -> None:
        if not self._sleepers:
            return
        if names is None:
            names = [name for waited, name in self._sleepers if waited == team]
        for name in (*names, ANYTHING):
            _wake(self._sleepers.get((team, name), ()))

    def stop(self) -> None:
        self._stopping = True
        for sleepers in self._sleepers.values():
            _wake(sleepers)


def _wake(sleepers: Iterable[asyncio.Future[None]]) -> None:
    for sleeper in sleepers:
        if not sleeper.done():
            sleeper.set_result(None)
