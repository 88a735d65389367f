"""The hub's life: start the store, the logs, the workers and the API; keep them up; stop them in order."""

import asyncio
import gc
import logging
import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from sisobus.config import programs, settings
from sisobus.config.files import write_private
from sisobus.config.home import Home
from sisobus.config.worker import WorkerSetup
from sisobus.domain.effects.work import EndJob
from sisobus.domain.errands.commands import Lane
from sisobus.domain.errors import NotNow, Refused, SisobusError
from sisobus.domain.installation.commands import Info, Process
from sisobus.domain.state import State
from sisobus.hub import api, listeners, tokens
from sisobus.hub.browsers import Browsers
from sisobus.hub.bus import Bus
from sisobus.hub.dispatcher import Dispatcher
from sisobus.hub.errands import Errands
from sisobus.hub.guard import Guard
from sisobus.hub.handlers.base import CHORES
from sisobus.hub.links import Links
from sisobus.hub.mirrors import Mirrors
from sisobus.hub.peers import PeerProtocol, PublicProtocol
from sisobus.hub.queues import Queues
from sisobus.hub.rounds import Rounds
from sisobus.hub.workers import Workers
from sisobus.store import durability, lease
from sisobus.store.connection import Store, without_password
from sisobus.store.embedded import EmbeddedServer

logger = logging.getLogger(__name__)

WATCH_SECONDS = 0.5
HANDSHAKE_SECONDS = 10
PARTING_SECONDS = 2
"""How long a stopping hub waits for its answers to be read. More delays `down`; less cuts off a slow reader."""


class Hub:
    bus: Bus
    errands: Errands
    rounds: Rounds
    mirrors: Mirrors
    browsers: Browsers
    links: Links
    _workers: Workers
    _dispatcher: Dispatcher
    _server: uvicorn.Server

    def __init__(self, home: Home, say: Callable[[str], None], foreground: bool) -> None:
        self._home, self._say, self._foreground = home, say, foreground
        self._remembered = settings.load(home, os.environ)
        self.settings = self._remembered.settings
        self._store = Store(self.settings.store_url(home), self.settings.archive_folder(home))
        self._holder = lease.holder_for(home, os.urandom(4).hex())
        self._redis: EmbeddedServer | None = None
        self._public: listeners.Public | None = None
        self._problems: dict[str, str] = {}

    async def run(self, ready: Callable[[], None]) -> None:
        async with AsyncExitStack() as stack:
            port = stack.enter_context(listeners.loopback(self._remembered, self._say))
            self._remembered.last_port = port.getsockname()[1]
            self._open_public(stack)
            await self._open_store(stack)
            await self._open_bus(stack)
            settings.remember(self._home, self._remembered)
            sockets = [stack.enter_context(listeners.unix(self._home.hub_socket)), port]
            stack.callback(Path(self._home.hub_socket).unlink, missing_ok=True)
            Path(self._home.down_marker).unlink(missing_ok=True)
            self._server = _Server(Guard(api.build(self), self, self.settings.public_names()), self._public)
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, self.stop)
            gc.freeze()  # Modules and loaded state need no collecting, and scanning them would stall sends.
            ready()
            self._workers.fill()
            async with asyncio.TaskGroup() as group:
                chores = (
                    self._dispatcher.dispatch(),
                    self._dispatcher.patrol(),
                    self.errands.prune_terminals(self._home),
                    self._watch(),
                    self._keep_store(),
                    *[chore(self) for chore in CHORES],
                )
                tasks = [group.create_task(chore) for chore in chores]
                await self._server.serve(sockets)
                for task in tasks:
                    task.cancel()

    def _open_public(self, stack: AsyncExitStack) -> None:
        if self.settings.listen == settings.OFF:
            return
        try:
            self._public = listeners.Public(self.settings)
            stack.enter_context(self._public.socket)
        except Refused as error:
            if self.settings != settings.load(self._home, {}).settings:
                raise
            # These settings once worked. A lost address or file must not stop the mail of this machine's agents.
            self._problems["_listen"] = f"Other machines cannot reach the hub. {error} Then run `down` and `up`."
            self._say(self._problems["_listen"])

    async def _program(self, package: str) -> str:
        known = self._remembered.programs
        known[package] = await programs.provide(package, self._home, known.get(package), self._say)
        return known[package]

    async def _open_store(self, stack: AsyncExitStack) -> None:
        stack.push_async_callback(self._store.close)
        if self.settings.redis_url == settings.EMBEDDED:
            self._redis = EmbeddedServer(await self._program("valkey-server"), self._home, self._store, self._say)
            stack.push_async_callback(self._redis.stop)
            await self._redis.start()
        found = await durability.examine(self._store)
        if unsafe := self._objection_to(found):
            raise unsafe
        await lease.take(self._store, self._holder)
        stack.push_async_callback(self._release_lease)
        if found.hidden:
            self._say(f"Redis does not reveal {', '.join(found.hidden)}. Check them against docs/guarantees.md.")

    def _objection_to(self, found: durability.Durability) -> Refused | None:
        return durability.unsafe(self._store, found) if found.wrong and not self.settings.unsafe_redis else None

    async def _release_lease(self) -> None:
        with suppress(NotNow):
            await lease.release(self._store, self._holder)

    async def _open_bus(self, stack: AsyncExitStack) -> None:
        home = self._home
        token_file, worker_token = Path(home.file("operator.token")), tokens.mint("_worker")
        if not token_file.exists() or not token_file.read_text().strip():
            write_private(str(token_file), f"{tokens.mint('_operator')}\n".encode())
        self.bus = Bus(home, self._store, self._holder, self.settings.max_attempts)
        stack.push_async_callback(self.bus.close)
        self._check_same_store((await self.bus.system.settled()).directory.installation)
        await self.bus.open(token_file.read_text().strip(), worker_token)
        self._remembered.installation = self.bus.shared.installation
        try:
            tmux = await self._program("tmux")
        except Refused as error:
            self._say(f"{error} Until then no agent can be spawned.")
            tmux = "tmux"
        setup = WorkerSetup(
            home.path,
            self.bus.shared.installation,
            self._store.url,
            self._url(),
            worker_token,
            tmux,
            not self._foreground,
        )
        lanes: list[Lane] = ["slow"]
        lanes += ["delivery"] * self.settings.delivery_workers
        self._workers = Workers(lanes, setup)
        stack.callback(self._workers.stop)
        queues = Queues(self._store.url)
        self._dispatcher, self.errands = Dispatcher(self.bus, queues, self._workers), Errands(queues, self._workers)
        self.rounds = Rounds(self.bus.waiting)
        self.mirrors, self.browsers = Mirrors(self.errands), Browsers(home)
        stack.callback(self.mirrors.stop)
        stack.push_async_callback(self.browsers.stop)
        self.links = Links(self.bus)
        stack.push_async_callback(self.links.stop)
        self.bus.listeners += self._dispatcher.changed, self.mirrors.changed, self.browsers.changed, self.links.changed
        for writer in self.bus.writers.values():
            if writer.problem is None:
                state = await writer.settled()
                for listener in self.bus.listeners:
                    listener(state, None)
            else:
                self._say(str(writer.problem))

    def _check_same_store(self, found: str) -> None:
        if (known := self._remembered.installation) and found != known:
            raise Refused(
                "other_store",
                f"Redis at {without_password(self._store.url)} {'holds other logs' if found else 'is empty'}, but "
                f"this data folder has the logs of installation {known} somewhere. Restore them, or check "
                "SISOBUS_REDIS_URL. To go on with this store as it is, run `sisobus up --accept-store`.",
            )

    async def _watch(self) -> None:
        socket_file = os.stat(self._home.hub_socket).st_ino
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            try:
                ours = os.stat(self._home.hub_socket).st_ino == socket_file
            except FileNotFoundError:
                ours = False
            if not ours or not os.path.isdir(self._home.path):
                logger.error("The hub's socket or data folder was removed, so nobody can reach it. Stopping.")
                self.stop()
                return
            try:
                if self._public:
                    self._public.renew()
            except Refused as error:
                logger.warning("The earlier certificate stays in use. %s", error)
            self.errands.release_idle_workers()
            self._workers.fill()

    async def _keep_store(self) -> None:
        renewed, complaint = time.monotonic(), ""
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            try:
                if self._redis and not self._redis.alive():
                    logger.warning("Redis has died. Starting it again.")
                    await self._redis.start()
                if time.monotonic() - renewed > lease.RENEW_SECONDS:
                    await lease.take(self._store, self._holder)
                    renewed = time.monotonic()
                if not self._redis:  # Someone else's server can be reconfigured or replaced at any time.
                    self.bus.shared.unsafe = self._objection_to(await durability.examine(self._store))
                if any(isinstance(writer.problem, NotNow) for writer in self.bus.writers.values()):
                    await self.bus.load_all()
                complaint = ""
            except (SisobusError, OSError) as error:
                if complaint != (complaint := str(error)):
                    logger.error("%s", complaint)

    def _url(self) -> str:
        return f"http://127.0.0.1:{self._remembered.last_port}"

    def info(self) -> Info:
        processes = [Process("hub", os.getpid()), *[Process("worker", pid) for pid in self._workers.pids()]]
        processes += [Process("browser", pid) for pid in self.browsers.pids()]
        if self._redis and self._redis.process and self._redis.alive():
            processes.insert(0, Process("redis", self._redis.process.pid))
        return Info(
            url=self._url(),
            redis_url=without_password(self._store.url),
            tmux_socket=self._home.tmux_socket,
            processes=processes,
            socket=self._home.hub_socket,
            home=self._home.path,
            installation=self.bus.shared.installation,
            public_url=self._public.url if self._public else None,
            problems=self._problems
            | {
                log: str(problem)
                for log, writer in self.bus.writers.items()
                if (problem := writer.problem or writer.reader.damage)
            },
        )

    def stop(self) -> None:
        self.bus.waiting.stop()
        self._server.should_exit = True

    def job_ended(self, ended: EndJob) -> None:
        self._dispatcher.job_ended(ended)

    def look_at(self, state: State, name: str) -> None:
        self._dispatcher.look_at(state, name)


class _Server(uvicorn.Server):
    """uvicorn gives TLS to all of its sockets or to none, so the public one is added here."""

    def __init__(self, app: ASGIApp, public: listeners.Public | None) -> None:
        config = uvicorn.Config(
            app,
            http=PeerProtocol,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=3600,
            timeout_graceful_shutdown=PARTING_SECONDS + 2,
        )
        super().__init__(config)
        self._public = public

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if public := self._public:
            protocol = partial(PublicProtocol, self.config, self.server_state, {"strangers": {}})
            serve = asyncio.get_running_loop().create_server
            tls: dict[str, Any] = {"ssl": public.tls, "ssl_handshake_timeout": HANDSHAKE_SECONDS} if public.tls else {}
            self.servers.append(await serve(protocol, sock=public.socket, backlog=listeners.BACKLOG, **tls))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # A request whose caller has stalled then ends as if that had hung up. uvicorn would cancel it, as a fault.
        asyncio.get_running_loop().call_later(PARTING_SECONDS, self._hang_up)
        await super().shutdown(sockets)

    def _hang_up(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()
