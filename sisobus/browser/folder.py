"""A browser's private folder, through which the hub and a server that outlives it know of each other."""

import os
from collections.abc import Iterable
from contextlib import suppress
from glob import escape, glob
from pathlib import Path
from typing import Self, TypeVar

import msgspec
import psutil
from msgspec import Struct

from sisobus.config.files import write_private
from sisobus.config.home import Home
from sisobus.config.processes import is_alive, outlast
from sisobus.config.team_env import team_env
from sisobus.domain.errors import Refused

T = TypeVar("T")

LOOPBACK = "127.0.0.1"
STOP_SECONDS = 12
"""camofox gives itself 10 s to save the logins."""


class Settings(Struct, frozen=True):
    """What a server is started from. A change to any of it takes a restart."""

    port: int | None
    program: str | None
    home: str
    path: str


class Started(Struct, frozen=True):
    """What a server says of itself, just before it begins."""

    settings: Settings
    served: bool
    """By `browse serve`, and not by the hub."""
    pid: int
    port: int
    version: str
    access_key: str
    api_key: str
    executable: str | None = None
    """What the team's env file gave as CAMOUFOX_EXECUTABLE."""


def end(process: psutil.Process, family: Iterable[psutil.Process] = ()) -> None:
    """SIGTERM, on which it saves the logins. Then whatever is left of it and of what it started is killed."""
    everyone = [process, *family]
    with suppress(psutil.Error):
        everyone += process.children(recursive=True)
        process.terminate()
    outlast([process], STOP_SECONDS)
    outlast(everyone, 1)
    for left in everyone:
        with suppress(psutil.Error):
            left.kill()
    outlast(everyone, 1)


class Server(Struct):
    started: Started
    process: psutil.Process

    def addresses(self) -> set[tuple[str, int]]:
        """Where it listens."""
        try:
            sockets = self.process.net_connections("tcp")
        except psutil.Error:
            return set()
        return {(one.laddr.ip, one.laddr.port) for one in sockets if one.status == psutil.CONN_LISTEN and one.laddr}

    def holds_its_port(self) -> bool:
        return (LOOPBACK, self.started.port) in self.addresses()


class Folder:
    def __init__(self, home: Home, team: str) -> None:
        self.home, self.team = home, team
        self.path = home.file("teams", team, "browser")
        self.log = self.file("server.log")

    @classmethod
    def every(cls, home: Home) -> list[Self]:
        """Of the teams that have a browser."""
        found = glob(os.path.join(escape(home.path), "teams", "*", "browser", "settings.json"))
        return [cls(home, Path(path).parents[1].name) for path in sorted(found)]

    def file(self, name: str) -> str:
        return os.path.join(self.path, name)

    def _read(self, name: str, kind: type[T]) -> T | None:
        try:
            return msgspec.json.decode(Path(self.file(name)).read_bytes(), type=kind)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def settings(self) -> Settings | None:
        return self._read("settings.json", Settings)

    def set(self, settings: Settings | None) -> None:
        if settings is None:
            Path(self.file("settings.json")).unlink(missing_ok=True)
        elif settings != self.settings():
            write_private(self.file("settings.json"), msgspec.json.encode(settings))

    def executable(self) -> str | None:
        return team_env(self.home, self.team).get("CAMOUFOX_EXECUTABLE") or None

    def names_another_executable(self, started: Started) -> bool:
        """An env file that cannot be read is no reason to close the team's tabs."""
        with suppress(Refused, OSError):
            return self.executable() != started.executable
        return False

    def last_started(self) -> Started | None:
        return self._read("server.json", Started)

    def note(self, started: Started) -> None:
        write_private(self.file("server.json"), msgspec.json.encode(started))

    def server(self) -> Server | None:
        """A pid can come to be another's, but only this server was started with its key."""
        if started := self.last_started():
            with suppress(psutil.Error):
                process = psutil.Process(started.pid)
                if process.environ().get("CAMOFOX_ACCESS_KEY") == started.access_key:
                    return Server(started, process)
        return None

    def hidden_server(self) -> Server | None:
        """For one who may not read its environment, as from the user namespace of the systemd unit.

        A process that came to have its pid would be younger than the file.
        """
        if started := self.last_started():
            with suppress(psutil.Error):
                process = psutil.Process(started.pid)
                if is_alive(process) and process.create_time() <= os.path.getmtime(self.file("server.json")):
                    return Server(started, process)
        return None
