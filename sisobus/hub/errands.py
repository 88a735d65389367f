"""Asking a worker for something that only it can reach. The job holds an id; the errand itself stays here."""

import asyncio
import logging
import os
from contextlib import suppress
from typing import TypeVar, cast

import msgspec
from redis import RedisError

from sisobus.config.home import Home
from sisobus.domain.errands.commands import AnswerErrand, AnyErrand, Errand, PruneTerminals
from sisobus.domain.errors import NotNow, Refused, SisobusError
from sisobus.domain.terminals.commands import IDLE_MINUTES
from sisobus.hub.queues import Queues

logger = logging.getLogger(__name__)

R = TypeVar("R")

ERRAND_SECONDS = 9
"""Just under the client's own timeout."""
PRUNE_SECONDS = 300


class Errands:
    def __init__(self, queues: Queues) -> None:
        self._queues = queues
        self._open: dict[str, tuple[AnyErrand, asyncio.Future[AnswerErrand]]] = {}

    async def ask(self, errand: Errand[R]) -> R:
        id, reply = os.urandom(12).hex(), asyncio.get_running_loop().create_future()
        self._open[id] = cast(AnyErrand, errand), reply
        try:
            async with asyncio.timeout(ERRAND_SECONDS):
                await asyncio.to_thread(self._queues.enqueue_errand, id)
                answer = await reply
        except (RedisError, OSError) as error:
            raise NotNow("no_worker", "No worker answered in time. Run `sisobus doctor`.") from error
        finally:
            del self._open[id]
        if answer.refusal:
            raise Refused(*answer.refusal)
        return cast(R, msgspec.json.decode(answer.answer, type=errand.result_type()))

    def take(self, id: str) -> AnyErrand | None:
        return self._open[id][0] if id in self._open else None

    def answer(self, answer: AnswerErrand) -> None:
        with suppress(KeyError, asyncio.InvalidStateError):
            self._open[answer.job][1].set_result(answer)

    async def prune_terminals(self, home: Home) -> None:
        while True:
            try:
                if os.path.exists(home.terminals_socket):
                    await self.ask(PruneTerminals(None, None, IDLE_MINUTES * 60))
            except SisobusError as error:
                logger.warning("Could not prune terminals: %s", error)
            await asyncio.sleep(PRUNE_SECONDS)
