"""The hub's life: start the store, the workers and the server; lead or stand by; stop them in order."""

import asyncio
import gc
import logging
import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from redis import ResponseError
from starlette.types import ASGIApp, Receive, Scope, Send

from sisobus.config import programs, settings
from sisobus.config.files import write_private
from sisobus.config.home import Home
from sisobus.config.worker import WorkerSetup
from sisobus.domain.errands.commands import Lane
from sisobus.domain.errors import NotNow, Refused, SisobusError
from sisobus.domain.installation.commands import Info, Process
from sisobus.hub import listeners, tokens
from sisobus.hub.bus import Bus
from sisobus.hub.hosts import Hosts
from sisobus.hub.keeping import Keeping
from sisobus.hub.leading import WATCH_SECONDS, Leading
from sisobus.hub.server import Server
from sisobus.hub.tasks import first, running, together, until
from sisobus.hub.workers import Workers
from sisobus.store import lease
from sisobus.store.connection import without_password

if TYPE_CHECKING:
    from sisobus.hub.standby import Standby

logger = logging.getLogger(__name__)

_DELIVERY: Lane = "delivery"


class Hub:
    _app: ASGIApp
    _server: Server
    _hosts: Hosts

    def __init__(self, home: Home, say: Callable[[str], None], foreground: bool, umask: int) -> None:
        self._home, self._say, self._foreground = home, say, foreground
        self._remembered = settings.load(home, os.environ)
        self._settings = self._remembered.settings
        # It is taken out so that a hub which a worker revives does not pass for a new naming.
        if os.environ.pop("SISOBUS_HOST", "") or not self._remembered.surroundings:
            self._remembered.surroundings = os.path.expanduser("~"), os.environ.get("PATH", os.defpath), umask
        self._holder = lease.holder_for(home, os.urandom(4).hex(), self._settings.name * self._settings.shared)
        self._keeping = Keeping(home, self._remembered, self._holder, say)
        self._workers = Workers(["slow", *[_DELIVERY] * self._settings.delivery_workers])
        self._public: listeners.Public | None = None
        self._leading: Leading | None = None
        self._problems: dict[str, str] = {}
        self._tmux, self._run = "tmux", ""
        self._serving = asyncio.Event()

    async def run(self, ready: Callable[[], None]) -> None:
        async with AsyncExitStack() as stack:
            port = stack.enter_context(listeners.loopback(self._remembered, self._say))
            self._remembered.last_port = port.getsockname()[1]
            self._open_public(stack)
            await self._join(stack)
            duties = [self._repeat("_store", self._keep_store), self._repeat("_lease", self._keep_lease)]
            if self._keeping.store.url != self._keeping.store.primary:
                duties.append(self._repeat("_sentinels", self._keeping.store.locate))
            tasks = [await stack.enter_async_context(running(work)) for work in (self._take_turns(), together(*duties))]
            await first(*tasks, await stack.enter_async_context(running(self._serving.wait())))
            sockets = [stack.enter_context(listeners.unix(self._home.hub_socket)), port]
            stack.callback(Path(self._home.hub_socket).unlink, missing_ok=True)
            Path(self._home.down_marker).unlink(missing_ok=True)
            self._server = Server(self._serve, self._public)
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, self.stop)
            ready()
            await stack.enter_async_context(running(self._watch()))
            await first(*tasks, await stack.enter_async_context(running(self._server.serve(sockets))))

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    def _open_public(self, stack: AsyncExitStack) -> None:
        if self._settings.listen == settings.OFF:
            return
        try:
            self._public = listeners.Public(self._settings)
            stack.enter_context(self._public.socket)
        except Refused as error:
            if self._settings != settings.load(self._home, {}).settings:
                raise
            # These settings once worked. A lost address or file must not stop the mail of this machine's agents.
            self._problems["_listen"] = f"Other machines cannot reach the hub. {error} Then run `down` and `up`."
            self._say(self._problems["_listen"])

    async def _program(self, package: str) -> str:
        known = self._remembered.programs
        known[package] = await programs.provide(package, self._home, known.get(package), self._say)
        return known[package]

    async def _join(self, stack: AsyncExitStack) -> None:
        embedded = self._settings.redis_url == settings.EMBEDDED
        await self._keeping.open(stack, await self._program("valkey-server") if embedded else None)
        token_file = Path(self._home.file("operator.token"))
        if not token_file.exists() or not token_file.read_text().strip():
            write_private(str(token_file), f"{tokens.mint('_operator')}\n".encode())
        token = token_file.read_text().strip()
        self._hosts = Hosts(
            self._home, self._remembered, self._keeping.store, self._holder, token, self._workers, self._public
        )
        await self._keep_lease()
        stack.callback(self._workers.stop)
        try:
            self._tmux = await self._program("tmux")
        except Refused as error:
            self._say(f"{error} Until then no agent can be spawned.")

    async def _repeat(self, subject: str, step: Callable[[], Awaitable[None]]) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            try:
                await step()
                self._problems.pop(subject, None)
            except (SisobusError, OSError, ResponseError) as error:
                if str(error) not in self._problems.values():
                    logger.error("%s", error)
                self._problems[subject] = str(error)

    async def _keep_store(self) -> None:
        await self._keeping.tend()
        if leading := self._leading:
            leading.bus.shared.unsafe = self._keeping.unsafe
            if self._run != (run := self._keeping.run):
                await leading.bus.look_for_losses()
                self._run = run

    async def _keep_lease(self) -> None:
        hosts = self._hosts
        if not self._settings.shared:
            return await self._keeping.claim()
        try:
            # One that others could not reach would cut their agents off, unless there is nobody else to lead.
            alone = not any(card.url for card in hosts.cards.values() if card.may_lead) and hosts.cards
            if self._settings.may_lead and (self._public or alone) and hosts.leader in (None, hosts.name):
                await self._keeping.claim()
        except NotNow as error:
            if error.code != "lease_held":
                raise
        try:
            await hosts.exchange()
        except Refused as error:
            if error.code == "host_taken" and self._serving.is_set():
                self.stop()  # Our workers would take that machine's jobs, and we might lead under its name.
            raise
        if hosts.are_led():
            self._problems.pop("_leading", None)
        if hosts.leader == "":
            raise NotNow("lease_held", "The hub that is using this Redis has no name. Set SISOBUS_HOST there too.")
        return None

    async def _take_turns(self) -> None:
        if not self._settings.shared:
            return await self._lead(None)
        from sisobus.hub.standby import Standby

        self._app = standby = Standby(self._home, self._settings, self._hosts, self._describe, self.stop)
        async with running(together(standby.page_about_the_store())):
            return await self._lead_or_stand_by(standby)

    async def _lead_or_stand_by(self, standby: "Standby") -> None:
        while True:
            if not self._keeping.holds_the_lease:
                logger.info("Host %s stands by.", self._hosts.name)
                self._begin_to_serve()
                await until(lambda: self._keeping.holds_the_lease, together(standby.keep_warm(self._keeping.store)))
            logger.info("Host %s leads.", self._hosts.name)
            try:
                await until(lambda: not self._keeping.holds_the_lease, self._lead(standby))
            except SisobusError as error:
                if not self._serving.is_set() and not isinstance(error, NotNow):
                    raise
                logger.error("Host %s cannot lead: %s", self._hosts.name, error)
                self._problems["_leading"] = str(error)
                await self._keeping.release()
            else:
                gc.unfreeze()  # Or each term's whole state would stay for good.
                gc.collect()
                gc.freeze()

    async def _lead(self, standby: ASGIApp | None) -> None:
        bus = Bus(self._home, self._keeping.store, self._holder, self._settings.max_attempts, self._hosts.name)
        leading = Leading(bus, self._settings, self._hosts, self._describe, self.stop)
        async with AsyncExitStack() as stack:
            await leading.open(stack, self._say)
            self._remembered.installation, self._run = bus.shared.installation, self._keeping.run
            self._app, self._leading, self._hosts.at_work = leading.app, leading, True
            self._problems.pop("_leading", None)
            self._begin_to_serve()
            try:
                await leading.work()
            finally:
                self._app, self._leading, self._hosts.at_work = standby or self._app, None, False

    def _begin_to_serve(self) -> None:
        if not self._serving.is_set():
            settings.remember(self._home, self._remembered)
            self._serving.set()

    async def _watch(self) -> None:
        socket_file = os.stat(self._home.hub_socket).st_ino
        while True:
            try:
                ours = os.stat(self._home.hub_socket).st_ino == socket_file
            except FileNotFoundError:
                ours = False
            if not ours or not os.path.isdir(self._home.path):
                logger.error("The hub's socket or data folder was removed, so nobody can reach it. Stopping.")
                return self.stop()
            try:
                if self._public:
                    self._public.renew()
            except Refused as error:
                logger.warning("The earlier certificate stays in use. %s", error)
            with suppress(SisobusError, OSError):
                await self._keep_workers()
            await asyncio.sleep(WATCH_SECONDS)

    async def _keep_workers(self) -> None:
        remembered = self._remembered
        if not remembered.installation:  # This host stood by before any had led.
            remembered.installation = await self._keeping.installation()
            settings.remember(self._home, remembered)
        if remembered.installation:
            setup = WorkerSetup(
                home=self._home.path,
                installation=remembered.installation,
                redis_url=self._keeping.store.primary,
                url=remembered.loopback_url(),
                token=self._hosts.worker_token,
                tmux=self._tmux,
                revive_hub=not self._foreground,
                host=self._hosts.name,
            )
            self._workers.run_with(setup)

    def _describe(self) -> Info:
        processes = [Process("hub", os.getpid()), *[Process("worker", pid) for pid in self._workers.pids()]]
        if (redis := self._keeping.redis) and redis.process and redis.alive():
            processes.insert(0, Process("redis", redis.process.pid))
        return Info(
            url=self._remembered.loopback_url(),
            redis_url=without_password(self._keeping.store.url),
            tmux_socket=self._home.tmux_socket,
            processes=processes,
            socket=self._home.hub_socket,
            home=self._home.path,
            installation=self._remembered.installation,
            public_url=self._public.url if self._public else None,
            problems=dict(self._problems),
            host=self._hosts.name,
            leader=self._hosts.leader or None,
        )

    def stop(self) -> None:
        if self._leading:
            self._leading.bus.waiting.stop()
        self._server.should_exit = True
