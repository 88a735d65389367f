"""`sisobus demo`: a throwaway installation goes through the main job, and each step is checked."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import psutil
from msgspec import Struct

from sisobus.client.sync import Client
from sisobus.config import settings
from sisobus.domain.errors import SisobusError
from sisobus.operations import lifecycle
from sisobus.operations.replay import replay

T = TypeVar("T")

STEP_SECONDS = 15
AGENT = (sys.executable, "-P", "-m", "sisobus.operations.demo_agent")


class Demonstrated(Struct):
    ok: bool
    checks: list[str]
    seconds: float
    home: str | None
    """Where the installation is, if it was kept."""


class _Demo:
    def __init__(self, folder: str, say: Callable[[str], None]) -> None:
        self.folder, self.say, self.checks = folder, say, list[str]()
        self.bus = Client("demo", home=f"{folder}/data")

    def check(self, claim: str, test: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + STEP_SECONDS
        while not (found := test()):
            if time.monotonic() > deadline:
                raise SisobusError("demo_failed", f"This did not hold: {claim}. Run with --keep to look around.")
            time.sleep(0.02)
        self.checks.append(claim)
        self.say(f"   ok: {claim}")
        return found

    def tmux(self, *words: str) -> str:
        program = settings.load(self.bus.home, {}).programs.get("tmux", "tmux")
        command = [program, "-S", self.bus.home.tmux_socket, *words]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def times_read(self, pane: str, id: str) -> int:
        return self.tmux("capture-pane", "-p", "-J", "-t", pane).count(f"read {id}:")

    def play(self) -> None:
        bus, say = self.bus, self.say
        say("1. Start a hub with its own Redis, RQ workers and tmux server, and make a team.")
        bus.new_team("demo")
        say("2. Spawn Agent Zero and an owner, ada. Both are small scripted programs, not models.")
        zero, _ = (bus.spawn(name, "command", AGENT, self.folder, self.folder) for name in ("zero", "ada"))
        self.check("both are running in panes", lambda: {a.state for a in bus.status().agents} == {"running"})

        say("3. Brief ada. Her program publishes a report, and a worker types it into Agent Zero's pane.")
        brief = bus.brief("ada", "Ship the login page.", bus.add_intent("I want a login page.").id)
        report = self.check("the report is on the log", lambda: list(bus.log(type="report")))[0]
        self.check("Agent Zero's pane shows it", lambda: self.times_read(zero.pane, report["id"]) == 1)
        self.check("its trail says received", lambda: bus.message(report["id"]).status == "received")
        self.check("its cause is the brief", lambda: bus.why(report["seq"])[1]["id"] == brief.id)

        say("4. Scrape /metrics as Prometheus would.")
        self.check("the report is counted", lambda: 'type="report.published"} 1.0' in self.scrape())

        say("5. Leave a message unread, and SIGKILL the hub, the workers and Redis.")
        held = bus.send("zero", "hold this")
        self.check("it was typed but not acked", lambda: bus.message(held.id).status == "sent")
        before = bus.state()
        self.kill_services()
        shutil.rmtree(bus.home.file("derived"))

        say("6. Replay the log. The snapshots and the index have been deleted too.")
        replayed = replay(bus)
        self.check(
            f"{before.seq} events give the same digest, {before.digest[:12]}",
            lambda: (replayed.events, replayed.digest) == (before.seq, before.digest),
        )
        self.check("the unread message is still there", lambda: [m.id for m in bus.inbox("zero")] == [held.id])
        after = bus.send("zero", "Still there?")
        self.check("new mail reaches the same pane", lambda: self.times_read(zero.pane, after.id) == 1)
        self.check(
            "nothing was delivered twice",
            lambda: [self.times_read(zero.pane, id) for id in (report["id"], held.id)] == [1, 1],
        )

    def scrape(self) -> str:
        token = self.bus.create_token("prometheus", "metrics").token
        request = urllib.request.Request(f"{self.bus.info().url}/metrics", None, {"Authorization": f"Bearer {token}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=5) as response:
            return str(response.read().decode())

    def kill_services(self) -> None:
        # The hub goes first, or it would replace the others as they die.
        found = sorted(self.bus.info().processes, key=lambda process: process.role != "hub")
        victims = [psutil.Process(process.pid) for process in found]
        for victim in victims:
            victim.kill()
        self.check(f"all {len(victims)} are dead", lambda: not any(map(_running, victims)))

    def clean_up(self) -> None:
        with suppress(SisobusError):
            lifecycle.down(self.bus)
        with suppress(OSError):
            self.tmux("kill-server")
        for folder in (self.bus.home.run, self.folder):
            shutil.rmtree(folder, ignore_errors=True)


def _running(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def run(keep: bool, say: Callable[[str], None]) -> Demonstrated:
    began = time.monotonic()
    for name in [name for name in os.environ if name.startswith("SISOBUS_")]:
        del os.environ[name]  # The demo kills its Redis, so it must never be pointed at a real one.
    demo = _Demo(tempfile.mkdtemp(prefix="sisobus-demo-"), say)
    try:
        demo.play()
    finally:
        if keep:
            say(f"Left running. Try: export SISOBUS_HOME={shlex.quote(demo.bus.home.path)}; sisobus log")
        else:
            demo.clean_up()
    seconds = round(time.monotonic() - began, 1)
    say(f"All {len(demo.checks)} checks held, in {seconds} s.")
    return Demonstrated(True, demo.checks, seconds, demo.bus.home.path if keep else None)
