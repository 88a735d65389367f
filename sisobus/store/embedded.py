"""The installation's own Redis server, on a Unix socket in a private folder."""

import asyncio
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from sisobus.config.home import Home
from sisobus.domain.errors import NotNow
from sisobus.store import aof, room
from sisobus.store.connection import Store
from sisobus.store.durability import REQUIRED

_SETTINGS = REQUIRED | {
    "port": "0",
    "unixsocketperm": "700",
    "save": "",
    # Redis 7 cannot open the binary preamble that Valkey 9 writes, and PATH may offer either.
    "aof-use-rdb-preamble": "no",
    "set-proc-title": "no",
}


class EmbeddedServer:
    def __init__(self, program: str, home: Home, store: Store, say: Callable[[str], None]) -> None:
        self._program, self._home, self._store, self._say = program, home, store, say
        self.folder = Path(home.file("redis"))
        self.process: psutil.Process | None = None

    def alive(self) -> bool:
        try:
            return self.process is not None and self.process.is_running() and self.process.status() != "zombie"
        except psutil.NoSuchProcess:
            return False

    async def start(self) -> None:
        """Return once a server answers: the one that an earlier hub left running, or a new one."""
        room.drop_ballast(self.folder)
        try:
            await self._start()
        except OSError as error:
            if room.is_no_space(error):
                raise room.disk_full(self.folder) from error
            raise

    async def _start(self) -> None:
        self._reap()
        self.process = await self._orphan()
        if await self._answers():
            return
        self._launch()
        if await self._answers():
            return
        # The server refuses a torn file, so a whole one is never read twice.
        if repaired := await asyncio.to_thread(aof.repair_tail, self._program, self.folder):
            self._say(repaired)
            self._launch()
            if await self._answers():
                return
        if room.is_low(self.folder):
            raise room.disk_full(self.folder)
        last = " ".join((self.folder / "server.log").read_text(errors="replace").strip().splitlines()[-2:])
        if "reading the append only file" in last:  # The checker reads only the last file, and knows no commands.
            raise aof.damaged(f"Redis cannot load the files in {self.folder}/appendonlydir")
        raise NotNow("store_unavailable", f"Redis did not start: {last} See {self.folder}/server.log.")

    async def stop(self) -> None:
        if self.process is not None:
            with suppress(psutil.NoSuchProcess):
                self.process.terminate()
                self.process.resume()
            with suppress(TimeoutError):
                async with asyncio.timeout(10):
                    while self.alive():
                        await asyncio.sleep(0.01)
            with suppress(psutil.NoSuchProcess):
                self.process.kill()  # Safe: all that was acknowledged is already on disk.
            self._reap()

    def _command(self) -> list[str]:
        settings = _SETTINGS | {"unixsocket": self._home.redis_socket}
        return [word for name, value in settings.items() for word in (f"--{name}", value)]

    async def _orphan(self) -> psutil.Process | None:
        """Found by pid as well as by socket: two servers on one file would ruin it."""
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int((self.folder / "server.pid").read_text()))
            if self._home.redis_socket in process.cmdline():
                return process
        with suppress(NotNow):
            info = (await self._store.call("INFO", "server")).decode()
            return psutil.Process(int(info.partition("process_id:")[2].split()[0]))
        return None

    def _launch(self) -> None:
        self._reap()
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with (self.folder / "server.log").open("ab") as log:
            self.process = psutil.Popen(
                [self._program, *self._command()],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                umask=0o077,
                start_new_session=True,
            )
        with suppress(OSError):  # On a full disk it is still found by its socket.
            (self.folder / "server.pid").write_text(str(self.process.pid))

    def _reap(self) -> None:
        if isinstance(self.process, psutil.Popen):
            self.process.poll()

    async def _answers(self) -> bool:
        """Wait for as long as the process lives: a long log takes seconds to load."""
        while self.alive():
            try:
                return bool(await self._store.call("PING"))
            except NotNow:
                if (
                    self.process
                    and not isinstance(self.process, psutil.Popen)
                    and not Path(self._home.redis_socket).exists()
                ):
                    await self.stop()  # Someone removed its socket, so it will never answer.
                await asyncio.sleep(0.01)
        return False
