"""Becoming a team's server. The hub runs this module as a program, and `browse serve` calls `serve`."""

import fcntl
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from sisobus.browser import installed
from sisobus.browser.folder import LOOPBACK, STOP_SECONDS, Folder, Settings, Started, end
from sisobus.config.home import Home
from sisobus.domain.errors import Refused

MOST_TABS = 50
"""At its limit, which is otherwise 10, camofox closes another agent's tab without a word."""
IDLE_MINUTES = 30
"""An agent often works on something else for longer than camofox's own 5 minutes."""
_FOLDERS = {
    "HOME": "home",
    "TMPDIR": "tmp",  # camofox deletes what it takes for stale profiles there, whoever's they are.
    "CAMOFOX_PROFILE_DIR": "profile",
    "CAMOFOX_COOKIES_DIR": "cookies",
    "CAMOFOX_UPLOADS_DIR": "uploads",
    "CAMOFOX_TRACES_DIR": "traces",
}


def _take_lock(folder: Folder, served: bool) -> None:
    """The server keeps it for as long as it lives, so a team never has two. `browse serve` takes over from the hub."""
    lock = os.open(folder.file("lock"), os.O_WRONLY | os.O_CREAT)
    os.set_inheritable(lock, True)
    deadline = time.monotonic() + STOP_SECONDS
    while True:
        with suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        other = folder.server() or folder.hidden_server()
        if other and served and not other.started.served:
            end(other.process)
        elif other or time.monotonic() > deadline:
            which = f", as process {other.started.pid}" if other else ""
            raise Refused("browser_running", f"The browser of team {folder.team} is running{which}. Stop it first.")
        else:
            time.sleep(0.05)


def _bind(port: int) -> int:
    with socket.create_server((LOOPBACK, port)) as probe:
        return int(probe.getsockname()[1])


def _port(folder: Folder, wanted: int | None) -> int:
    if wanted is None:
        with suppress(OSError):
            if (last := folder.last_started()) and last.settings.port is None:
                return _bind(last.port)
        return _bind(0)
    try:
        return _bind(wanted)
    except OSError as error:
        teams = [one.team for one in Folder.every(folder.home) if (it := one.server()) and it.started.port == wanted]
        cause = f"the browser of team {teams[0]} has it" if teams else os.strerror(error.errno or 0).lower()
        raise Refused(
            "port_taken",
            f"The browser of team {folder.team} cannot have port {wanted}: {cause}. "
            "Change `browser.port` in team.yaml, or leave it out.",
        ) from error


def _environment(folder: Folder, settings: Settings, started: Started) -> dict[str, str]:
    idle = str(IDLE_MINUTES * 60_000)
    return {name: folder.file(place) for name, place in _FOLDERS.items()} | {
        "PATH": settings.path,
        "LANG": "C.UTF-8",
        "CAMOFOX_BIND_HOST": LOOPBACK,
        "CAMOFOX_PORT": str(started.port),
        "CAMOFOX_ACCESS_KEY": started.access_key,
        "CAMOFOX_API_KEY": started.api_key,
        "CAMOFOX_ADMIN_KEY": secrets.token_hex(32),
        "CAMOFOX_CRASH_REPORT_ENABLED": "false",
        "CAMOFOX_DISABLE_DEFAULT_ADDONS": "1",  # It would download an ad blocker, which changes what evidence shows.
        "MAX_TABS_PER_SESSION": str(MOST_TABS),
        "TAB_INACTIVITY_MS": idle,
        "SESSION_TIMEOUT_MS": idle,
    }


def _filter_output() -> None:
    """By a process of its own: were it the hub, the hub's death would break the pipe and kill the server."""
    reading, writing = os.pipe()
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("log_filter.py"))]
    subprocess.Popen(command, stdin=reading, stdout=sys.stderr, env={}, start_new_session=True)
    os.dup2(writing, 1)
    os.dup2(writing, 2)


def serve(folder: Folder, served: bool) -> NoReturn:
    if (settings := folder.settings()) is None:
        raise Refused(
            "no_browser",
            f"Team {folder.team} has no browser in {folder.home.path}. Add `browser: {{}}` to team.yaml, and apply it.",
        )
    found = installed.find(settings)
    camoufox = installed.camoufox(settings, executable := folder.executable())
    os.umask(0o077)
    os.chdir(folder.path)
    for place in _FOLDERS.values():
        os.makedirs(place, exist_ok=True)
    _take_lock(folder, served)
    keys = secrets.token_hex(32), secrets.token_hex(32)
    started = Started(settings, served, os.getpid(), _port(folder, settings.port), found.version, *keys, executable)
    folder.note(started)
    _filter_output()
    os.execve(found.node, [found.node, found.script], _environment(folder, settings, started) | camoufox)


if __name__ == "__main__":
    try:
        serve(Folder(Home(sys.argv[1]), sys.argv[2]), served=False)
    except Refused as refusal:
        print(json.dumps([refusal.code, refusal.message]))
        sys.exit(1)
