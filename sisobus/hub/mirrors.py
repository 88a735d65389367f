"""When each team's mirrors get a pass: on a change, on a timer, or for someone who waits. One at a time for each."""

import asyncio
import logging
import math
import time
from collections.abc import Iterator
from contextlib import suppress

from sisobus.domain.errands.commands import Reflect
from sisobus.domain.errors import NotNow, Refused, SisobusError
from sisobus.domain.mirrors import MIRRORS, MirrorKind, Reflected, Wanted
from sisobus.domain.names import SYSTEM
from sisobus.domain.restores import holds
from sisobus.domain.state import State
from sisobus.hub import wire
from sisobus.hub.errands import Errands

logger = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 60
_NOTHING = object()

_Waiter = asyncio.Future[Reflected | SisobusError]


class Mirror:
    def __init__(self, team: str, kind: MirrorKind, errands: Errands) -> None:
        self.trouble: SisobusError | None = None
        """Why the last pass failed."""
        self.held: SisobusError | None = None
        """Why there may be no pass, even for someone who asks."""
        self._team, self._kind, self._errands = team, kind, errands
        self._wanted: Wanted | None = None
        self._shown: object = _NOTHING
        self._ended = self._not_before = 0.0
        self.failures = self._loads = 0
        self._waiters: list[_Waiter] = []
        self._wake = asyncio.Event()
        self.task: asyncio.Task[None] | None = None

    @property
    def is_current(self) -> bool:
        return self._wanted is not None and self._shown == (self._loads, self._wanted.version)

    @property
    def pause_left(self) -> float:
        return max(self._not_before - time.monotonic(), 0)

    def want(self, wanted: Wanted | None, anew: bool) -> None:
        """`anew` is after a reload or a new manifest: the same version may mean another thing, and a fault be gone."""
        if anew:
            self._loads, self.failures, self._not_before = self._loads + 1, 0, 0
        self._wanted, self.trouble = wanted, self.trouble if wanted else None
        if wanted and (wanted.eager or self.task):
            self._start()

    async def refresh(self, seconds: float) -> Reflected:
        """The outcome of a pass that begins after this moment."""
        if self.held:
            raise Refused(self.held.code, self.held.message)
        waiter: _Waiter = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        self._start()
        if not (await asyncio.wait([waiter], timeout=seconds))[0]:
            raise NotNow("still_working", f"The {self._kind} worker has not finished, and goes on. Ask again later.")
        if isinstance(outcome := waiter.result(), SisobusError):
            raise outcome.with_traceback(None)
        return outcome

    def _start(self) -> None:
        self.task = self.task or asyncio.create_task(self._run())
        # During a pause it is due to wake anyway, and a send should pay nothing for it.
        if self._waiters or (time.monotonic() >= self._not_before and not self.is_current):
            self._wake.set()

    def _due(self) -> float:
        if self._waiters:
            return 0
        if self._wanted is None:
            return math.inf
        return max(self._not_before, self._ended + (self._wanted.every or math.inf) if self.is_current else 0)

    async def _run(self) -> None:
        while True:
            self._wake.clear()
            if (left := self._due() - (now := time.monotonic())) <= 0:
                await self._pass()
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(min(self._not_before - now if now < self._not_before else left, 3600)):
                    await self._wake.wait()

    async def _pass(self) -> None:
        waiters, self._waiters, loads = self._waiters, [], self._loads
        version = self._wanted.version if self._wanted else _NOTHING
        outcome: Reflected | SisobusError
        try:
            outcome = await self._errands.ask(Reflect(self._team, self._kind, bool(waiters)))
            self._shown = _NOTHING if outcome.more else (loads, version)
            self.trouble, self.failures, pause = None, 0, outcome.pause
        except Exception as error:  # noqa: BLE001 - `failure` logs a fault
            outcome = wire.failure(error, f"the {self._kind} mirror")
            if str(outcome) != str(self.trouble):
                logger.warning("The %s of team %s is behind: %s", self._kind, self._team, outcome)
            pause = min(FIRST_RETRY_SECONDS * 2**self.failures, LONGEST_RETRY_SECONDS)
            self.trouble, self._shown = outcome, _NOTHING
            self.failures = min(self.failures + 1, 2 if outcome.code == "worker_lost" else 16)
        self._ended = time.monotonic()
        self._not_before = self._ended + pause if loads == self._loads else 0
        for waiter in waiters:
            waiter.set_result(outcome)


class Mirrors:
    def __init__(self, errands: Errands) -> None:
        self._errands = errands
        self._teams: dict[str, dict[MirrorKind, Mirror]] = {}

    def of(self, team: str, kind: MirrorKind) -> Mirror:
        return self._all(team)[kind]

    def _all(self, team: str) -> dict[MirrorKind, Mirror]:
        if team not in self._teams:
            self._teams[team] = {kind: Mirror(team, kind, self._errands) for kind in MIRRORS}
        return self._teams[team]

    def changed(self, state: State, names: set[str] | None) -> None:
        if state.team != SYSTEM:
            for kind, mirror in self._all(state.team).items():
                mirror.held = holds.refusal(state) if kind in holds.HELD_MIRRORS else None
                mirror.want(None if mirror.held else MIRRORS[kind](state), anew=names is None)

    def troubles(self, team: str) -> Iterator[tuple[MirrorKind, SisobusError]]:
        return ((kind, one.trouble) for kind, one in self._all(team).items() if one.trouble)

    def stop(self) -> None:
        for mirror in (one for team in self._teams.values() for one in team.values()):
            if mirror.task:
                mirror.task.cancel()
