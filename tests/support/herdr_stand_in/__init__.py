"""A herdr server of a test's own: `Server` is the stand-in, `Real` the `herdr` on PATH.

    with Server(folder, env) as herdr:
        Herdr(herdr.socket).open(...)

`herdr.env` is the server's environment, which its panes inherit. With it, `herdr` attaches to this server.
"""

import json
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.herdr_stand_in import schema
from tests.support.waiting import until

# A real server would otherwise ask the internet for updates, and greet a client with a dialog.
CONFIG = "onboarding = false\n[update]\nversion_check = false\nmanifest_check = false\n"

PROGRAM, _ABSENT = shutil.which("herdr", path=tools.OUTER_ENV["PATH"]), "herdr is not on PATH"
REAL_MARKS = [] if PROGRAM else [pytest.mark.skip(_ABSENT)]
"""For a parameter that needs `Real`. pytest sums up marked skips, where it would list the others one by one."""


class Refusal(Exception):
    """Its first argument is herdr's error code."""


class _Herdr:
    def __init__(self, folder, env, command):
        self.folder = Path(folder) / "herdr"
        self.bin, home = self.folder / "bin", Path((env or {}).get("HOME", self.folder / "home"))
        for made in (self.bin, home):
            made.mkdir(parents=True, exist_ok=True)
        (self.bin / "herdr").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (self.bin / "herdr").chmod(0o755)
        (self.folder / "config.toml").write_text(CONFIG)
        self.env = {"SHELL": "/bin/sh"} | tools.clean_env(home) | dict(env or {})
        self.env |= {f"XDG_{kind}_HOME": str(self.folder / kind.lower()) for kind in ("CONFIG", "STATE", "CACHE")}
        self.env |= {"HERDR_CONFIG_PATH": str(self.folder / "config.toml"), "PATH": f"{self.bin}:{self.env['PATH']}"}
        self.process = None

    def __enter__(self):
        # A socket's path is limited to about 100 bytes, which a test's folder can exceed.
        self.socket = self.env["HERDR_SOCKET_PATH"] = tempfile.mkdtemp(prefix="herdr-") + "/herdr.sock"
        try:
            self.start()
        except BaseException:
            self._leave()
            raise
        return self

    def __exit__(self, *error):
        self._leave()

    def _leave(self):
        self.stop()
        shutil.rmtree(Path(self.socket).parent)

    def start(self):
        with open(self.folder / "server.log", "ab") as log:
            self.process = subprocess.Popen(
                [self.bin / "herdr", "server"],
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        until(self._answers, what=self.log)

    def _answers(self):
        assert self.process.poll() is None, self.log()
        try:
            return self.call("workspace.list")
        except (FileNotFoundError, ConnectionError):
            return False

    def log(self):
        return (self.folder / "server.log").read_text()

    def stop(self):
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(20)
            finally:
                self.process.kill()

    def restart(self):
        """The panes come back under their ids and labels, each with a new shell in it."""
        self.stop()
        self.start()

    def call(self, method, **params):
        """What a person or another program might ask. It shares no code with the client under test."""
        with socket.socket(socket.AF_UNIX) as stream:
            stream.settimeout(10)
            stream.connect(self.socket)
            stream.sendall(json.dumps({"id": "test", "method": method, "params": params}).encode() + b"\n")
            reply = json.loads(stream.makefile("rb").readline())
        if "error" in reply:
            raise Refusal(reply["error"]["code"], reply["error"]["message"])
        return reply["result"]


class Server(_Herdr):
    """On leaving, it fails if any request or reply broke herdr's schema, provided that the schema is there."""

    def __init__(self, folder, env=None):
        self._traffic = Path(folder) / "herdr" / "traffic.jsonl"
        program = Path(__file__).with_name("server.py")
        super().__init__(folder, env, [sys.executable, str(program), str(self._traffic.parent)])

    def __exit__(self, failure, *error):
        self._leave()
        if failure is None:
            assert not self.log(), self.log()
            violations = schema.violations(self.take_traffic()) if schema.PATH.exists() else []
            assert not violations, violations[:5]

    def take_traffic(self):
        """Each request since the last call, with its reply. What is taken is not checked on leaving."""
        lines = self._traffic.read_bytes().splitlines()
        self._traffic.write_bytes(b"")
        return [json.loads(line) for line in lines]


class Real(_Herdr):
    """Skips the test where herdr is not installed."""

    def __init__(self, folder, env=None):
        if not PROGRAM:
            pytest.skip(_ABSENT)
        super().__init__(folder, env, [PROGRAM])
