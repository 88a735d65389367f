"""One term of the hub as the active one: the logs, the dispatcher, the mirrors, and the API over them."""

import asyncio
import gc
from collections.abc import Callable
from contextlib import AsyncExitStack

from msgspec import structs

from sisobus.config.settings import Settings
from sisobus.domain.effects.work import EndJob
from sisobus.domain.errors import NotNow
from sisobus.domain.installation.commands import Info, Process
from sisobus.domain.state import State
from sisobus.hub import api
from sisobus.hub.browsers import Browsers
from sisobus.hub.bus import Bus
from sisobus.hub.dispatcher import Dispatcher
from sisobus.hub.errands import Errands
from sisobus.hub.guard import Guard
from sisobus.hub.handlers.base import CHORES
from sisobus.hub.hosts import Hosts
from sisobus.hub.links import Links
from sisobus.hub.mirrors import Mirrors
from sisobus.hub.queues import Queues
from sisobus.hub.rounds import Rounds
from sisobus.hub.tasks import together

WATCH_SECONDS = 0.5


class Leading:
    def __init__(
        self, bus: Bus, settings: Settings, hosts: Hosts, describe: Callable[[], Info], stop: Callable[[], None]
    ) -> None:
        self.bus, self.settings, self.hosts, self._describe, self._stop = bus, settings, hosts, describe, stop
        bus.guests = hosts.caller_with
        queues = Queues(bus.store)
        self._dispatcher, self.errands = Dispatcher(bus, queues, hosts), Errands(queues, hosts)
        self.rounds = Rounds(bus.waiting)
        self.mirrors, self.browsers, self.links = Mirrors(self.errands, hosts.name), Browsers(bus.home), Links(bus)
        self.app = Guard(api.build(self), self, settings.public_names())

    async def open(self, stack: AsyncExitStack, say: Callable[[str], None]) -> None:
        bus = self.bus
        stack.push_async_callback(bus.close)
        stack.callback(bus.waiting.stop)
        await bus.open(self.hosts.operator_token, self.hosts.worker_token)
        stack.callback(self.errands.release_workers)
        stack.callback(self.mirrors.stop)
        stack.push_async_callback(self.browsers.stop)
        stack.push_async_callback(self.links.stop)
        bus.listeners += self._dispatcher.changed, self.mirrors.changed, self.browsers.changed, self.links.changed
        for writer in bus.writers.values():
            if writer.problem is None:
                state = await writer.settled()
                for listener in bus.listeners:
                    listener(state, None)
            else:
                say(str(writer.problem))
        gc.freeze()  # Modules and loaded state need no collecting, and scanning them would stall sends.

    async def work(self) -> None:
        """Until it is cancelled."""
        await together(
            self._dispatcher.dispatch(),
            self._dispatcher.patrol(),
            self.errands.prune_terminals(self.bus.home),
            self._watch(),
            *[chore(self) for chore in CHORES],
        )

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            self.errands.release_idle_workers()
            for writer in self.bus.writers.values():
                writer.note_head()
            if any(isinstance(writer.problem, NotNow) for writer in self.bus.writers.values()):
                await self.bus.load_all()

    def info(self) -> Info:
        own, writers = self._describe(), self.bus.writers
        problems = {log: one.problem or one.reader.damage for log, one in writers.items()}
        return structs.replace(
            own,
            processes=own.processes + [Process("browser", pid) for pid in self.browsers.pids()],
            problems=own.problems | {log: str(problem) for log, problem in problems.items() if problem},
            leader=own.host,
        )

    def stop(self) -> None:
        self._stop()

    def job_ended(self, ended: EndJob) -> None:
        self._dispatcher.job_ended(ended)

    def look_at(self, state: State, name: str) -> None:
        self._dispatcher.look_at(state, name)
