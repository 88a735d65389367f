"""Keeping one team's server as its manifest has it. Whatever could hold up the hub is done in a thread."""

import asyncio
import json
import logging
import math
import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import psutil

from sisobus.browser.folder import LOOPBACK, Folder, Server, Settings, end
from sisobus.config.processes import is_alive
from sisobus.domain.browser.commands import START_SECONDS
from sisobus.domain.errors import Refused

if TYPE_CHECKING:
    from sisobus.browser.tabs import Tab, Tabs

logger = logging.getLogger(__name__)

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60
WATCH_SECONDS = 0.5
HEALTH_SECONDS = 10
SILENCES = 3
"""A server that leaves this many health checks in a row unanswered is replaced."""
SERVED_SECONDS = 10
"""How long systemd is given to bring its server back, before the hub starts one."""
LOG_BYTES = 1 << 20


class Unsafe(Refused):
    """Starting it again would expose it again."""


class Keeper:
    def __init__(self, folder: Folder, wanted: Settings | None) -> None:
        self._folder, self._wanted = folder, wanted
        self._server: Server | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._family: list[psutil.Process] = []
        self._tabs: Tabs | None = None
        self._current: dict[str, Tab] = {}
        self._trouble: Refused | None = None
        self._wake = asyncio.Event()
        self._waiters: list[asyncio.Future[Tabs]] = []
        self._ending: asyncio.Future[None] | None = None
        self._task = asyncio.create_task(self._run())

    def want(self, settings: Settings | None) -> None:
        if settings != self._wanted:
            self._wanted, self._tabs, self._trouble = settings, None, None
            self._wake.set()

    def pid(self) -> int | None:
        return self._server.started.pid if self._server and is_alive(self._server.process) else None

    async def tabs(self) -> "Tabs":
        """A server that is down or outdated is started now, so that what the operator has just put right counts."""
        if (tabs := self._tabs) and await self._is_outdated(tabs.camofox.server) and self._tabs is tabs:
            self._tabs = None
        if self._tabs and self.pid():
            return self._tabs
        if isinstance(self._trouble, Unsafe):
            raise self._trouble.with_traceback(None)
        waiter = asyncio.Future["Tabs"]()
        self._waiters.append(waiter)
        self._wake.set()
        return await waiter

    async def stop(self) -> None:
        """One that `browse serve` runs is not the hub's to end."""
        self._task.cancel()
        await asyncio.wait([self._task, *filter(None, [self._ending])])
        self._server = self._server or self._folder.server()
        if self._server and self._server.started.served:
            self._server, self._family = None, []
        await self._end()

    async def _run(self) -> None:
        pause = FIRST_PAUSE
        while True:
            wanted, began, trouble = self._wanted, time.monotonic(), None
            try:
                await self._keep(wanted)
            except Refused as error:
                trouble = error
            except Exception as error:
                logger.exception("A fault in keeping the browser of team %s", self._folder.team)
                trouble = Refused("browser_failed", f"The browser failed with {error!r}. See the hub's log.")
            was_up, self._tabs = self._tabs is not None, None
            if trouble is None or wanted != self._wanted:
                continue
            if isinstance(trouble, Unsafe):
                self._folder.set(None)  # Or systemd would bring it back.
            await self._end()
            if was_up or str(trouble) != str(self._trouble):
                logger.warning("Team %s: %s", self._folder.team, trouble)
            if wanted == self._wanted:
                self._trouble = trouble
                if not was_up:  # Those who wait for one that has just died get its successor.
                    self._answer(trouble)
            pause = FIRST_PAUSE if time.monotonic() - began > LONGEST_PAUSE else pause
            if not self._waiters:
                await self._rest(wanted, math.inf if isinstance(trouble, Unsafe) else pause)
            pause = min(pause * 2, LONGEST_PAUSE)

    def _answer(self, outcome: "Tabs | Refused") -> None:
        for waiter in self._waiters:
            if waiter.done():
                continue
            if isinstance(outcome, Refused):
                waiter.set_exception(outcome)
            else:
                waiter.set_result(outcome)
        self._waiters.clear()

    async def _rest(self, wanted: Settings | None, seconds: float) -> None:
        """Until the manifest changes or someone asks for the browser, at the longest."""
        self._wake.clear()
        if wanted == self._wanted:
            with suppress(TimeoutError):
                async with asyncio.timeout(None if seconds == math.inf else seconds):
                    await self._wake.wait()

    async def _keep(self, wanted: Settings | None) -> None:
        """Returns when something else is wanted, and raises when the server fails."""
        await asyncio.to_thread(self._folder.set, wanted)
        found = await asyncio.to_thread(self._folder.server)
        self._server = found or self._server
        if found is None or found.started.settings != wanted or await self._is_outdated(found):
            await self._end()
        if wanted is None:
            self._answer(Refused("no_browser", f"Team {self._folder.team} has no browser any more."))
            await self._rest(wanted, math.inf)
            return
        self._server = server = self._server or await self._served() or await self._start()
        tabs = await self._connect(server)
        if server.started.settings == wanted == self._wanted:
            self._tabs, self._trouble = tabs, None
            self._answer(tabs)
            await self._watch(server, tabs)

    async def _is_outdated(self, server: Server) -> bool:
        return await asyncio.to_thread(self._folder.names_another_executable, server.started)

    async def _served(self) -> Server | None:
        last, deadline = self._folder.last_started(), time.monotonic() + SERVED_SECONDS
        while last and last.served and time.monotonic() < deadline:
            if server := await asyncio.to_thread(self._folder.server):
                return server
            await asyncio.sleep(0.1)
        return None

    async def _start(self) -> Server:
        folder = self._folder
        if os.path.exists(folder.log) and os.path.getsize(folder.log) > LOG_BYTES:
            os.replace(folder.log, f"{folder.log}.1")
        with open(folder.log, "ab") as log:
            command = [sys.executable, "-P", "-m", "sisobus.browser.launch", folder.home.path, folder.team]
            child = self._child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, start_new_session=True
            )
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            ended = child.poll() is not None
            if server := await asyncio.to_thread(folder.server):
                return server
            if ended:
                assert child.stdout is not None
                raise Refused(*json.loads(said)) if (said := child.stdout.read()) else self._failed("ended at once")
            await asyncio.sleep(0.05)
        raise self._failed(f"did not start in {START_SECONDS} s")

    async def _connect(self, server: Server) -> "Tabs":
        deadline = time.monotonic() + START_SECONDS
        while not (addresses := await asyncio.to_thread(server.addresses)):
            if not is_alive(server.process):
                raise self._failed("ended at once")
            if time.monotonic() > deadline:
                raise self._failed(f"did not start in {START_SECONDS} s")
            await asyncio.sleep(0.1)
        if addresses != {(LOOPBACK, server.started.port)}:
            raise _unsafe(server, f"listened on {', '.join(f'{host} port {port}' for host, port in sorted(addresses))}")
        tabs = await asyncio.to_thread(self._tabs_of, server)
        if (status := await tabs.camofox.status_without_key("/tabs", START_SECONDS)) is None:
            raise self._failed("does not answer")
        if status != 401:
            raise _unsafe(server, "answered a request that had no key")
        return tabs

    def _tabs_of(self, server: Server) -> "Tabs":
        from sisobus.browser.camofox import Camofox  # Only a hub with a browser pays for httpx2.
        from sisobus.browser.tabs import Tabs

        return Tabs(Camofox(server, self._folder.team), self._current)

    async def _watch(self, server: Server, tabs: "Tabs") -> None:
        checked, silences = -math.inf, 0
        while server.started.settings == self._wanted and self._tabs:
            if not is_alive(server.process):
                raise self._failed("has ended")
            if time.monotonic() - checked > HEALTH_SECONDS:
                checked = time.monotonic()
                with suppress(psutil.Error):  # Once it is dead, nothing tells which processes were its own.
                    self._family = await asyncio.to_thread(server.process.children, recursive=True)
                # 503 is an answer too: camofox replaces a crashed Camoufox by itself.
                silences = 0 if await tabs.camofox.status_without_key("/health", HEALTH_SECONDS / 2) else silences + 1
                if silences == SILENCES:
                    raise self._failed("does not answer")
            else:
                await self._rest(server.started.settings, WATCH_SECONDS)

    def _failed(self, how: str) -> Refused:
        return Refused("browser_failed", f"camofox {how}, and will be started again. See {self._folder.log}.")

    async def _end(self) -> None:
        """It runs to its end even if the hub stops meanwhile."""
        self._ending = asyncio.ensure_future(asyncio.to_thread(_end, self._server, self._child, self._family))
        self._server, self._child, self._family = None, None, []
        await asyncio.shield(self._ending)


def _end(server: Server | None, child: subprocess.Popen[bytes] | None, family: list[psutil.Process]) -> None:
    if server:
        end(server.process, family)
    if child:
        with child:
            if child.poll() is None:
                end(psutil.Process(child.pid))


def _unsafe(server: Server, how: str) -> Unsafe:
    return Unsafe(
        "camofox_unsafe",
        f"camofox {server.started.version} {how}, so it was stopped. Install another version, and then run "
        "`sisobus down` and `sisobus up`.",
    )
