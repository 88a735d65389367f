import os
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, Protocol, TypeVar, cast

from msgspec import Struct

from sisobus.config.settings import Settings
from sisobus.domain.agents.roster import Credential
from sisobus.domain.command import READERS, THE_TOP, Command, Write
from sisobus.domain.effects.work import EndJob
from sisobus.domain.errors import Denied
from sisobus.domain.hosts.placement import host_of
from sisobus.domain.installation.commands import Info
from sisobus.domain.names import TOP, ZERO
from sisobus.domain.registry import QUERIES, RESULTS, Context, Outcome
from sisobus.domain.state import State
from sisobus.hub.browsers import Browsers
from sisobus.hub.bus import Bus
from sisobus.hub.errands import Errands
from sisobus.hub.hosts import ORIGIN, Hosts
from sisobus.hub.links import Links
from sisobus.hub.mirrors import Mirrors
from sisobus.hub.revocation import watch
from sisobus.hub.rounds import Rounds
from sisobus.hub.writer import Writer

R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Awaitable[Any]])


class Host(Protocol):
    """The running hub, as far as commands can see it."""

    settings: Settings
    hosts: Hosts
    bus: Bus
    errands: Errands
    rounds: Rounds
    mirrors: Mirrors
    browsers: Browsers
    links: Links

    def info(self) -> Info: ...
    def stop(self) -> None: ...
    def job_ended(self, ended: EndJob) -> None: ...
    def look_at(self, state: State, name: str) -> None: ...


class Call(Struct):
    host: Host
    bus: Bus
    writer: Writer
    credential: Credential

    async def read(self) -> tuple[State, Context]:
        return await self.bus.context(self.writer, self.credential)

    async def ask(self, query: Callable[[State, Context], R]) -> R:
        return await self.bus.ask(self.writer, self.credential, query)

    async def origin(self) -> str:
        """The host that the caller is on."""
        state, context = await self.read()
        return host_of(state, context.caller.name) or ORIGIN.get() or self.host.hosts.name

    async def writers(self, every: bool) -> list[Writer]:
        state, context = await self.read()
        if not every:
            return [self.writer]
        if context.caller.role not in (*READERS, *THE_TOP) and (state.team, context.caller.name) != (TOP, ZERO):
            raise Denied("not_allowed", "Only the operator and the top Agent Zero read every team. Leave out --all.")
        return [self.bus.writer(team) for team in self.bus.teams()]

    async def caught_up(self, every: bool = False) -> list[Writer]:
        writers = await self.writers(every)
        await self.host.rounds.catch_up(*[writer.projection.state for writer in writers])
        return writers

    async def write(self, command: Write[Any]) -> Outcome:
        if command.key is None:
            command.key = os.urandom(12).hex()
        return await self.bus.write(self.writer, command, self.credential)

    async def result_of(self, command: Write[R]) -> R:
        return cast(R, RESULTS[type(command)](await self.write(command)))


HANDLERS: dict[type[Any], Callable[[Any, Call], Awaitable[Any]]] = {}


def handles(command: type[Command[Any]]) -> Callable[[F], F]:
    def register(handler: F) -> F:
        HANDLERS[command] = handler
        return handler

    return register


Chore = Callable[[Host], Coroutine[Any, Any, None]]
CHORES: list[Chore] = []


def chore(run: Chore) -> Chore:
    """It starts when the hub begins to lead, and is cancelled when that ends. If it raises, the hub stops."""
    CHORES.append(run)
    return run


async def execute(host: Host, command: Command[Any], credential: Credential) -> Any:
    bus = host.bus
    call = Call(host, bus, *await bus.admit(command, credential))
    if handler := HANDLERS.get(type(command)):
        check = watch(bus, credential) if command.patience() else None
        try:
            result = await handler(command, call)
            if check:
                check()
            return result
        except Denied as denied:
            await bus.refuse(call.writer, command, call.credential, denied)
    if isinstance(command, Write):
        return await call.result_of(command)
    return await call.ask(partial(QUERIES[type(command)], command))
