import itertools
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import pytest

from sisobus_workers.panes.herdr import Herdr
from sisobus_workers.panes.tmux import Tmux
from tests.support import tools
from tests.support.herdr_stand_in import REAL_MARKS, Real, Server
from tests.support.terminal import at_a_terminal
from tests.support.waiting import until

# It copies what it is sent to a file. It is told the modes to ask for, or "lines" to leave the terminal in line mode.
RECORDER = """
import os, sys, termios, tty
if sys.argv[2] == "lines":
    modes = termios.tcgetattr(0)
    modes[3] &= ~termios.ECHO
    termios.tcsetattr(0, termios.TCSANOW, modes)
else:
    tty.setraw(0)
with open(sys.argv[1], "wb", buffering=0) as record:
    os.write(1, (sys.argv[2] + " recording").encode())
    while typed := os.read(0, 1 << 16):
        record.write(typed)
"""

_spaces = itertools.count(1)


class Space:
    """One team's share of a host."""

    def __init__(self, host, env, folder):
        self.host, self.env, self.folder, self.name = host, env, folder, f"team{next(_spaces)}"
        self.prefix = f"sisobus.0a1b.{self.name}."

    def tag(self, name):
        return f"{self.prefix}{name}.1"

    def open(self, name="ada", command=("sleep", "600")):
        return self.host.open(self.name, name, self.tag(name), list(command))

    def script(self, script, shows, name="ada"):
        pane = self.open(name, ["sh", "-c", script])
        self.shows(pane, shows)
        return pane

    def shows(self, pane, text):
        until(lambda: text in self.host.screen(pane), 10, lambda: self.host.screen(pane))

    def dead(self, pane):
        until(lambda: self.host.get(pane.id).dead, 10)
        return self.host.get(pane.id)

    def recorder(self, modes=""):
        pane = self.open("ada", [sys.executable, "-I", "-S", "-c", RECORDER, str(self.folder / "record"), modes])
        self.shows(pane, "recording")
        return pane

    def recorded(self, ending):
        read = (self.folder / "record").read_bytes
        until(lambda: read().endswith(ending), 20, lambda: read()[-200:])
        return read()

    def person(self, pane):
        env = {name: value for name, value in self.env.items() if name != "HERDR_SOCKET_PATH"}
        return at_a_terminal(self.host.reveal(pane), env)

    def close(self):
        for pane in self.host.tagged(self.prefix).values():
            self.host.kill(pane)


@contextmanager
def _tmux(folder):
    program, short = tools.need(tools.tmux(), "tmux is not installed"), tempfile.mkdtemp(prefix="tmux-")
    socket, env = f"{short}/tmux.sock", tools.clean_env(folder)
    try:
        yield (lambda path=socket: Tmux(program, path)), env
    finally:
        subprocess.run([program, "-S", socket, "kill-server"], env=env, capture_output=True)
        shutil.rmtree(short)


@contextmanager
def _herdr(server):
    with server:
        yield (lambda path=server.socket: Herdr(path)), server.env


@pytest.fixture(scope="module", params=["tmux", "herdr-stand-in", pytest.param("herdr", marks=REAL_MARKS)])
def _running(request, tmp_path_factory):
    folder, server = tmp_path_factory.mktemp("host"), {"herdr-stand-in": Server, "herdr": Real}.get(request.param)
    with _herdr(server(folder)) if server else _tmux(folder) as running:
        yield running


@pytest.fixture
def connect(_running):
    """A new client, as another worker would make, of the running host or of the socket given."""
    return _running[0]


@pytest.fixture
def host(connect):
    return connect()


@pytest.fixture
def space(host, _running, tmp_path):
    space = Space(host, _running[1], tmp_path)
    yield space
    space.close()


@pytest.fixture
def new_space():
    return Space
