"""This installation's hub and Redis as seen from outside: which processes they are, and whether they answer."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from sisobus.client.transport import UNIX_HOST, connect_unix
from sisobus.config.home import Home
from sisobus.config.processes import is_alive

_HEALTH = f"GET /healthz HTTP/1.1\r\nHost: {UNIX_HOST}\r\nConnection: close\r\n\r\n".encode()


def _answers(socket: str, question: bytes, seconds: float) -> bool | None:
    """None if nothing listens. Any answer will do: a Redis that is loading answers with an error."""
    try:
        with connect_unix(socket, seconds) as line:
            line.sendall(question)
            return True if line.recv(1) else None
    except (TimeoutError, BlockingIOError):  # The second, once its queue of connections is full.
        return False
    except OSError:
        return None


def hub_answers(home: Home, seconds: float) -> bool | None:
    return _answers(home.hub_socket, _HEALTH, seconds)


def redis_answers(home: Home, seconds: float) -> bool | None:
    return _answers(home.redis_socket, b"PING\r\n", seconds)


def _works_in(process: psutil.Process, folder: str) -> bool:
    return process.uids().real == os.getuid() and os.path.samefile(process.cwd(), folder)


def is_service(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.cmdline()[-2:] == ["service", "run"]
    return False


def hub_process(home: Home) -> psutil.Process | None:
    """No pid file is trusted. It runs as a hub does, works in the data folder, and has the hub's lock open."""
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and _works_in(process, home.path):
                runs_as_one = is_service(process) or {"sisobus.hub", "--foreground"} & {*process.cmdline()}
                if runs_as_one and home.file("hub.lock") in [file.path for file in process.open_files()]:
                    return process
    return None


def redis_process(home: Home) -> psutil.Process | None:
    """The embedded one. Its pid may since have gone to any other process."""
    with suppress(psutil.Error, OSError, ValueError):
        process = psutil.Process(int(Path(home.file("redis", "server.pid")).read_text()))
        if home.redis_socket in process.cmdline() and _works_in(process, home.file("redis")):
            return process
    return None


def has_ended(process: psutil.Process) -> bool:
    return not is_alive(process)


def until(test: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not test():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
