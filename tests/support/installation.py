"""A real installation in a scratch folder: its own HOME, hub, Redis, workers and tmux server."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import redis

from sisobus import Client
from sisobus.config import settings
from sisobus.config.home import Home
from tests.support import forks, tools
from tests.support.waiting import running, until

STAND_IN = str(Path(__file__).with_name("stand_in.py"))


class Installation:
    fork_server = None
    """Set for the tests. The benchmarks leave it, since they time commands from their start."""

    def __init__(self, folder, data="data", **env):
        self.folder = Path(folder)
        self.home = Home(self.folder / data)
        (self.folder / "home").mkdir(parents=True, exist_ok=True)
        self.env = tools.clean_env(self.folder / "home") | {"SISOBUS_HOME": self.home.path} | env

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.run("down")
        self.tmux("kill-server")
        self.tmux("kill-server", socket=self.home.terminals_socket)
        shutil.rmtree(self.home.run, ignore_errors=True)

    def _env(self, token):
        return self.env | ({} if token is None else {"SISOBUS_TOKEN": token})

    def start(self, *words, token=None, env=(), **how):
        env = self._env(token) | dict(env)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(["sisobus", *words], env=env, **{"cwd": self.folder} | pipes | how)

    def run(self, *words, stdin=b"", **how):
        # Variables and the like can act on the interpreter's start, so a command that is given any gets a real one.
        if self.fork_server and how.keys() <= {"token", "cwd"}:
            env, cwd = self._env(how.get("token")), how.get("cwd", self.folder)
            return forks.run(self.fork_server, ("sisobus", *words), stdin, env, cwd)
        process = self.start(*words, **how)
        out, err = process.communicate(stdin, timeout=120)
        return subprocess.CompletedProcess(words, process.returncode, out.decode(), err.decode())

    def json(self, *words, **how):
        done = self.run("--json", *words, **how)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def refusal(self, *words, exit=1, **how):
        done = self.run("--json", *words, **how)
        assert (done.returncode, done.stdout) == (exit, ""), done
        return json.loads(done.stderr)["error"]

    def client(self, team=None, token=None, **how):
        return Client(team, token, home=self.home.path, **how)

    def redis(self):
        return redis.Redis.from_url(settings.load(self.home, {}).settings.store_url(self.home))

    def pids(self, *roles):
        return [p.pid for p in self.client().info().processes if not roles or p.role in roles]

    def kill(self, *roles):
        """SIGKILL the processes with these roles, or all. The hub goes first, so it replaces none of them."""
        found = sorted(self.client().info().processes, key=lambda process: process.role != "hub")
        pids = [process.pid for process in found if not roles or process.role in roles]
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        until(lambda: not any(map(running, pids)))

    def tmux(self, *words, socket=None):
        command = [
            settings.load(self.home, {}).programs.get("tmux") or tools.tmux(),
            "-S",
            socket or self.home.tmux_socket,
            *words,
        ]
        return subprocess.run(command, env=self.env, capture_output=True, text=True).stdout

    def stand_in(self, team, name, *flags, **how):
        """Spawn the stand-in agent, and return a view of what it has been given."""
        agent = StandIn(self.folder / f"{team}-{name}.jsonl")
        agent.pane = self.client(team).spawn(name, "command", [*agent.command, *flags], str(self.folder), **how).pane
        return agent


class StandIn:
    def __init__(self, record):
        self.record = Path(record)
        self.command = [sys.executable, STAND_IN, str(record)]

    def submissions(self):
        lines = self.record.read_text().split("\n")[:-1] if self.record.exists() else []
        return [json.loads(line)["text"] for line in lines]

    def lines(self):
        return [line for text in self.submissions() for line in text.split("\n")]

    def texts(self):
        """The lines that are not a header or a closing line."""
        return [line for line in self.lines() if not line.startswith("[sisobus ")]

    def ids(self):
        return [line.split()[1] for line in self.lines() if line.startswith("[sisobus m")]
