"""The server's end of SISOBUS_URL=ssh://."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from typing import NoReturn, get_args

import click
import msgspec

from sisobus.client.session import Session
from sisobus.client.ssh import GREETING, Greeting, Start
from sisobus.client.transport import READ_BYTES
from sisobus.config.home import Home
from sisobus.domain.errors import NotNow, SisobusError

PROFILE_SECONDS = 5


def _login_path() -> str:
    """The PATH of a login here, which a team keeps for its agents. That of `ssh HOST COMMAND` lacks the harnesses."""
    found = []
    with suppress(OSError, subprocess.TimeoutExpired):
        command = [os.environ.get("SHELL") or "/bin/sh", "-lc", "echo; /usr/bin/env"]
        said = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=PROFILE_SECONDS).stdout
        found = [os.fsdecode(line[5:]) for line in said.splitlines() if line.startswith(b"PATH=")][-1:]
    folders = os.pathsep.join([*found, os.environ.get("PATH", os.defpath)]).split(os.pathsep)
    return os.pathsep.join(dict.fromkeys(filter(None, folders)))


def _become(words: tuple[str, ...]) -> NoReturn:
    os.environ["PATH"] = _login_path()
    os.execv(sys.executable, [sys.executable, "-P", "-m", "sisobus", *words])


def _greet(error: SisobusError | None = None) -> None:
    greeting = Greeting(error.status, error.code, error.message) if error else Greeting()
    os.write(1, GREETING + msgspec.json.encode(greeting) + b"\n")


def _carry(hub: socket.socket) -> None:
    def inward() -> None:
        with suppress(OSError):
            while chunk := os.read(0, READ_BYTES):
                hub.sendall(chunk)
        with suppress(OSError):
            hub.shutdown(socket.SHUT_RDWR)  # A wait ends with its caller.

    hub.settimeout(None)
    threading.Thread(target=inward, daemon=True).start()
    with suppress(OSError):
        while chunk := hub.recv(READ_BYTES):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()


@click.command(hidden=True)
@click.argument("words", nargs=-1)
@click.option("--home", metavar="DIR", help="The data folder.")
@click.option("--usual-team", metavar="TEAM", help="The caller's SISOBUS_TEAM.")
@click.option("--start", type=click.Choice(get_args(Start)), default="always", help="A hub that is not running.")
@click.option("--hold", is_flag=True, help="Only stay until standard input ends, as a tunnel's session.")
def relay(words: tuple[str, ...], home: str | None, usual_team: str | None, start: Start, hold: bool) -> None:
    """Join standard input and output to the hub's socket. With WORDS, run that command on this machine instead."""
    for name in ("SISOBUS_URL", "SISOBUS_TEAM"):  # Dotfiles that both machines share may set these here too.
        os.environ.pop(name, None)
    if hold:
        _greet()
        sys.stdin.buffer.read()
        return
    try:
        if home:
            os.environ["SISOBUS_HOME"] = Home(home).path
        if usual_team:
            os.environ["SISOBUS_TEAM"] = usual_team
        if words:
            _become(words)
        hub = Session(autostart=start != "never").dial(first=start == "always").socket
    except SisobusError as error:
        _greet(error)
    except OSError as error:
        _greet(NotNow("hub_unreachable", f"The hub does not answer: {error}. Run `sisobus doctor`."))
    else:
        _greet()
        _carry(hub)
