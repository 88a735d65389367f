"""What a service manager runs: the hub, and the keeper of the tmux servers."""

import fcntl
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from functools import partial

import psutil

from sisobus.client.transport import is_listening
from sisobus.config import programs, settings
from sisobus.config.home import Home
from sisobus.domain.errors import SisobusError
from sisobus.operations import vitals
from sisobus_workers.panes.host import PaneError
from sisobus_workers.panes.tmux import Tmux

STOP_SECONDS = 30
LOOK_SECONDS = 0.25
"""A spawn within this time of a tmux server's death starts the next one in the hub's unit, under its restrictions."""


def run_hub(home: Home) -> None:
    """Any command starts a hub, as an agent's will while the unit restarts. This one takes over from such a hub."""
    from sisobus.hub.__main__ import serve

    home.create()
    lock = open(home.file("start.lock"), "ab")  # noqa: SIM115 - held until the hub listens, so that commands wait for it
    fcntl.flock(lock, fcntl.LOCK_EX)
    if os.path.exists(home.down_marker):
        print("The hub was stopped with `sisobus down`. `sisobus up` starts it.", file=sys.stderr)
        return
    if other := vitals.hub_process(home):
        print(f"Taking over from the hub that runs as process {other.pid}.", file=sys.stderr)
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(psutil.NoSuchProcess):
                other.send_signal(number)
                other.resume()
            vitals.until(partial(vitals.has_ended, other), STOP_SECONDS)

    def release() -> None:
        with lock:
            vitals.until(partial(is_listening, home.hub_socket), float("inf"))

    threading.Thread(target=release, daemon=True).start()
    serve(home, foreground=True)


def keep_panes(home: Home) -> None:
    """Start both tmux servers before a worker does, so that no agent inherits the hub's cgroup and restrictions."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    servers: dict[str, psutil.Process | None] = dict.fromkeys((home.tmux_socket, home.terminals_socket))
    told = False
    try:
        while True:
            for path, server in servers.items():
                if server is None or vitals.has_ended(server):
                    servers[path] = _keep(home, path, "off")
            told = told or _tell_systemd()
            time.sleep(LOOK_SECONDS if all(servers.values()) else 5)
    except KeyboardInterrupt:
        for path in servers:
            _keep(home, path, "on")


def _keep(home: Home, path: str, exit_empty: str) -> psutil.Process | None:
    """A server that already runs is adopted with its panes."""
    with suppress(SisobusError, PaneError, psutil.Error, OSError, ValueError):
        home.create()
        if program := programs.find("tmux", home, settings.load(home, {}).programs.get("tmux")):
            words = ("start-server", ";", "set", "-s", "exit-empty", exit_empty, ";", "display-message", "-p", "#{pid}")
            return psutil.Process(int(Tmux(program, path).run(*words)))
    return None


def _tell_systemd() -> bool:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.sendto(b"READY=1", "\0" + address[1:] if address.startswith("@") else address)
    return True
