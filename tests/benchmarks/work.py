"""The workload that every contender gets.

A contender is a context manager. It takes a `Place`, sets itself up, and yields a function that runs
one round, checks that the work was done, and returns a rate a second or a time in seconds.
"""

import os
import subprocess
import time
from importlib.util import find_spec

from tests.support import tools

TEXT = ("The login page is live and its tests pass; the review can start. " * 4)[:200]
BATCH, BATCHES = 500, 50
REPLAY_INBOXES, REPLAY_MESSAGES = 4, 50_000
INBOX = 1000
BURST = 20
SAMPLES = 15
"""A round of a short operation is the median of this many."""
SETTLE_SECONDS = 0.05
"""Given to a consumer to begin waiting. Too short would time its start as well as its waking."""


class Place:
    """A contender's scratch folder, with a HOME and a tmux socket folder of its own."""

    def __init__(self, folder, venv):
        self.folder, self.home, self.peers = folder, folder / "home", venv / "bin"
        self.home.mkdir(parents=True)
        self.env = tools.clean_env(self.home) | {"TMUX_TMPDIR": str(folder)}

    def run(self, *words, **env):
        """A program's output. There is no timeout, since `subprocess` would then poll for its end."""
        done = subprocess.run(words, env=self.env | env, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            raise RuntimeError(f"{words[0]} exited {done.returncode}: {(done.stderr or done.stdout).decode()[-300:]}")
        return done.stdout


def timed(function, *args, **kwargs):
    began = time.perf_counter()
    result = function(*args, **kwargs)
    return time.perf_counter() - began, result


def expect(what, found, wanted):
    if found != wanted:
        raise AssertionError(f"{what}: found {found!r:.200}, wanted {wanted!r:.200}")


def expect_bytecode(module):
    expect(f"{module} has cached bytecode", os.path.exists(find_spec(module).cached), True)


MCP_AGENTS = 10
LIST_TOOLS = {"jsonrpc": "2.0", "id": 2, "method": "tools/list"}


def megabytes(processes):
    """Resident, so pages that they share count for each."""
    return sum(process.memory_info().rss for process in processes) / 1e6
