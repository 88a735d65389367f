"""Asking a worker for something that only it can reach. The job holds an id; the errand itself stays here."""

import asyncio
import logging
import os
import time
from contextlib import suppress
from typing import TypeVar, cast

import msgspec
from redis import RedisError

from sisobus.config.home import Home
from sisobus.domain.errands.commands import AnswerErrand, AnyErrand, Errand, Lane, PruneTerminals, Reflect
from sisobus.domain.errors import NotNow, Refused, SisobusError
from sisobus.domain.terminals.commands import IDLE_MINUTES
from sisobus.hub.hosts import Hosts
from sisobus.hub.queues import Queues, queue_name

logger = logging.getLogger(__name__)

R = TypeVar("R")

PATROL_SECONDS = 0.5
PRUNE_SECONDS = 300
IDLE_SECONDS = 900
"""A mirror's worker costs 50 MB while it stays, and a second or two to start again."""


class Errands:
    def __init__(self, queues: Queues, hosts: Hosts) -> None:
        self._queues, self._hosts, self._workers = queues, hosts, hosts.workers
        self._open: dict[str, tuple[AnyErrand, asyncio.Future[AnswerErrand]]] = {}
        self._used: dict[Lane, float] = {}

    async def ask(self, errand: Errand[R], host: str | None = None) -> R:
        self._hosts.check_present(host := host or self._hosts.name)
        id, reply = os.urandom(12).hex(), asyncio.get_running_loop().create_future()
        self._open[id] = cast(AnyErrand, errand), reply
        lane, seconds = errand.terms()
        try:
            async with asyncio.timeout(seconds):
                self._workers.need(lane)
                await asyncio.to_thread(self._queues.enqueue_errand, id, queue_name(lane, host), seconds)
                answer = await self._unless_lost(reply, id, queue_name(lane, host))
        except (RedisError, OSError) as error:
            if isinstance(error, TimeoutError) and isinstance(errand, Reflect):
                self._workers.release(lane)  # It hangs, and holds the mirror's lock.
            raise NotNow("no_worker", "No worker answered in time. Run `sisobus doctor`.") from error
        finally:
            del self._open[id]
            self._used[lane] = time.monotonic()
        if answer.refusal:
            raise Refused(*answer.refusal)
        return cast(R, msgspec.json.decode(answer.answer, type=errand.result_type()))

    async def _unless_lost(self, reply: asyncio.Future[AnswerErrand], id: str, queue: str) -> AnswerErrand:
        missing = 0  # A job is nowhere for a moment while a worker takes it.
        while not (await asyncio.wait([reply], timeout=PATROL_SECONDS))[0]:
            if missing > 1:
                raise NotNow("worker_lost", "The worker stopped before it had answered. Try again.")
            found = await asyncio.to_thread(self._queues.whereabouts, id, queue, self._hosts.worker_names())
            missing = missing + 1 if found is None else 0
        return reply.result()

    def release_workers(self) -> None:
        """At the end of a term. A mirror that is at work must not go on beside the next leader's."""
        for lane in self._used:
            self._workers.release(lane)

    def release_idle_workers(self) -> None:
        busy = {errand.terms()[0] for errand, _ in self._open.values()}
        for lane, used in self._used.items():
            if lane not in busy and time.monotonic() - used > IDLE_SECONDS:
                self._workers.release(lane)

    def take(self, id: str) -> AnyErrand | None:
        return self._open[id][0] if id in self._open else None

    def answer(self, answer: AnswerErrand) -> None:
        with suppress(KeyError, asyncio.InvalidStateError):
            self._open[answer.job][1].set_result(answer)

    async def prune_terminals(self, home: Home) -> None:
        while True:
            try:
                for host in {*self._hosts.cards, self._hosts.name}:
                    if host != self._hosts.name or os.path.exists(home.terminals_socket):
                        await self.ask(PruneTerminals(None, None, IDLE_MINUTES * 60), host)
            except SisobusError as error:
                logger.warning("Could not prune terminals: %s", error)
            await asyncio.sleep(PRUNE_SECONDS)
