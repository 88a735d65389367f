"""Turns what the state says is owed into RQ jobs, and sends again whatever is lost on the way.

A job too many is harmless, since each one locks its pane and asks the hub what is still owed.
"""

import asyncio
import logging
import math
import os
import time
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import Struct
from redis import RedisError

from sisobus.config.processes import has_ended
from sisobus.domain.command import THE_HUB
from sisobus.domain.effects.owed import Effect, current_ref, owed
from sisobus.domain.effects.work import EndJob
from sisobus.domain.errors import NotNow, SisobusError
from sisobus.domain.hosts.placement import host_of, running_on
from sisobus.domain.jobs.commands import Tick
from sisobus.domain.jobs.schedules import first_due
from sisobus.domain.state import State
from sisobus.domain.workspaces.state import PREFIX
from sisobus.hub.bus import Bus
from sisobus.hub.hosts import Hosts
from sisobus.hub.queues import JOB_SECONDS, Queues, queue_for

logger = logging.getLogger(__name__)

PATROL_SECONDS = 1.0
FIRST_REST_SECONDS = 0.025
LONGEST_REST_SECONDS = 1.0
"""After "not ready yet". Shorter spins on a busy pane; longer leaves mail waiting when it frees up."""

Target = tuple[str, str]
"""A team, and an agent or address in it."""


class _Flight(Struct):
    job: str
    queue: str
    touched: bool = False
    seen_at: float = 0
    """When it was sent or last seen waiting."""


class _Debt(Struct):
    effect: Effect
    due: float
    rests: int = 0
    once: bool = False
    """Nothing is owed, but the pane needs a look."""


def _due(effect: Effect) -> float:
    return time.monotonic() + effect.seconds_left(datetime.now(UTC))


class Dispatcher:
    def __init__(self, bus: Bus, queues: Queues, hosts: Hosts) -> None:
        self._bus, self._queues, self._hosts = bus, queues, hosts
        self._debts: dict[Target, _Debt] = {}
        self._flights: dict[Target, _Flight] = {}
        self._sluggish: set[Target] = set()
        self._wake = asyncio.Event()

    def changed(self, state: State, names: set[str] | None) -> None:
        """Recompute what is owed to these names or, after a load, to everyone in the team."""
        loaded = names is None
        if names is None:
            names = {
                *state.agents,
                *state.inboxes,
                *[PREFIX + task for task in state.workspaces],
                *[name for team, name in self._debts if team == state.team],
            }
        for name in names:
            target = (state.team, name)
            if effect := owed(state, name):
                self._debts[target] = _Debt(effect, _due(effect))
                self._wake.set()
            else:
                self._debts.pop(target, None)
            if loaded:
                self.look_at(state, name)
            if flight := self._flights.get(target):
                flight.touched = True

    def job_ended(self, ended: EndJob) -> None:
        for target, flight in self._flights.items():
            if flight.job == ended.job:
                self._sluggish.discard(target)
                if ended.sluggish:
                    self._sluggish.add(target)
                    self._hosts.workers.need("patient")
                self._land(target, ended.pause)
                return

    def look_at(self, state: State, name: str) -> None:
        if (ref := current_ref(state, name)) and ref.kind == "deliver":
            self._debts.setdefault(
                (state.team, name), _Debt(Effect(ref, host=host_of(state, name)), 0, once=True)
            ).due = 0
            if flight := self._flights.get((state.team, name)):
                flight.touched = True
            self._wake.set()

    def _land(self, target: Target, pause: float | None = None) -> None:
        flight, debt = self._flights.pop(target), self._debts.get(target)
        if debt and debt.once and not flight.touched:
            del self._debts[target]
        elif debt and not flight.touched:
            rest = pause or min(FIRST_REST_SECONDS * 2**debt.rests, LONGEST_REST_SECONDS)
            debt.due = max(time.monotonic() + rest, _due(debt.effect))
            debt.rests = min(debt.rests + 1, 16)
        self._wake.set()

    async def dispatch(self) -> None:
        while True:
            self._wake.clear()
            now = time.monotonic()
            waiting = {target: debt for target, debt in self._debts.items() if target not in self._flights}
            if due := [target for target, debt in waiting.items() if debt.due <= now]:
                await self._send(due, now)
                continue
            earliest = min((debt.due for debt in waiting.values()), default=math.inf)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(earliest - now + 0.001, 3600)):
                    await self._wake.wait()

    async def _send(self, targets: list[Target], now: float) -> None:
        jobs = []
        for target in targets:
            effect = self._debts[target].effect
            queue = queue_for(effect, target in self._sluggish, self._hosts.name)
            self._flights[target] = flight = _Flight(os.urandom(12).hex(), queue, seen_at=now)
            jobs.append((flight.job, queue, target[0], effect))
        if self._bus.shared.full:  # RQ's writes would use up the room that keeps Redis alive. The patrol tries again.
            return
        try:
            await asyncio.to_thread(self._queues.enqueue, jobs)
        except (RedisError, OSError) as error:
            logger.warning("Could not queue %d jobs: %s", len(jobs), error)  # The patrol finds them lost.

    async def patrol(self) -> None:
        while True:
            await asyncio.sleep(PATROL_SECONDS)
            with suppress(RedisError, OSError, NotNow):
                await self._recover_jobs()
            for writer in list(self._bus.writers.values()):
                with suppress(SisobusError):
                    if writer.problem is None:
                        self._notice_exits(await writer.settled())
                        while first_due(await writer.settled(), datetime.now(UTC)):
                            await self._bus.write(writer, Tick(), THE_HUB)

    async def _recover_jobs(self) -> None:
        if self._bus.shared.full:
            return
        for target, flight in list(self._flights.items()):
            if time.monotonic() - flight.seen_at < PATROL_SECONDS / 2:
                continue
            worker = await asyncio.to_thread(
                self._queues.whereabouts, flight.job, flight.queue, self._hosts.worker_names()
            )
            if self._flights.get(target) is not flight:
                continue
            if worker is None:
                logger.warning("The job for %s/%s was lost. Sending another.", *target)
                self._land(target)
            elif not worker:
                flight.seen_at = time.monotonic()
            elif time.monotonic() - flight.seen_at > JOB_SECONDS + 5:
                logger.warning("Worker %s hangs on the job for %s/%s. Replacing it.", worker, *target)
                await self._hosts.replace_worker(worker)

    def _notice_exits(self, state: State) -> None:
        for name, pid in running_on(self._hosts.name, state):
            if has_ended(pid):
                self.look_at(state, name)
