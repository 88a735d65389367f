import json
import os
import re

import pytest

from tests.support import mock_model, sandbox, tools
from tests.support.waiting import until


class Box(sandbox.Sandbox):
    """A sandbox in which each test has a team, and in it the owner `ada`, who pulls her inbox.

    The agent under test is `zero`. Only the hub, its workers and Redis are left from an earlier test.
    """

    def __init__(self, folder):
        super().__init__(folder, os.environ["PATH"])
        self._clean_env, self._teams = self.env | {"SISOBUS_DELIVERY_WORKERS": "1"}, []

    def set_up(self, harness):
        self.harness, self.team = harness, f"labs{len(self._teams)}"
        self._teams.append(self.team)
        self.env = self._clean_env | {"SISOBUS_TEAM": self.team}
        self.furnish({"node": tools.node()})
        self.install(harness)
        self.json("team", "new", self.team)
        self.team_env = self.box / "data/teams" / self.team / "env"
        self.team_env.write_text("".join(f"{k}={v}\n" for k, v in sandbox.MODEL_ENV.items()))
        self.ada = self.json("agent", "add", "ada")["token"]

    def clear(self):
        """End what the test started. False if anything is left that the next test could notice."""
        try:
            assert {one["team"] for one in self.json("team", "list")} == set(self._teams)
            self.json("close", "--all")
            self.run("tmux", "kill-server")
            until(lambda: len(self.json("info")["processes"]) == self.processes(), 5)
            self.run("sh", "-c", "rm -f /tmp/cc-socks/*.sock")
        except AssertionError:
            return False
        return True

    def apply(self, manifest):
        self.json("team", "apply", "-", stdin=manifest)

    def spawn(self, *more, name="zero", **how):
        spawned = self.json("spawn", name, "--harness", self.harness, "--cwd", "/box/shop", *more, **how)
        self.pane = spawned["pane"]
        return spawned

    def send(self, text, *flags):
        return self.json("send", "zero", "-", *flags, stdin=text, SISOBUS_TOKEN=self.ada)["id"]

    def status(self, id):
        return self.json("message", id)["status"]

    def channels(self, id):
        return [step["detail"] for step in self.json("message", id)["trail"] if step["status"] == "sent"]

    def state(self, name="zero"):
        return next(agent["state"] for agent in self.json("status")["agents"] if agent["name"] == name)

    def until(self, test, seconds=45):
        return until(test, seconds, self.account)

    def reaches(self, id, status):
        self.until(lambda: self.status(id) == status)

    def install(self, *harnesses):
        for name in harnesses:
            (self.box / "bin" / name).symlink_to(tools.need(tools.harness(name), f"{name} could not be installed"))

    def events(self, type):
        return list(map(json.loads, self.run("sisobus", "--json", "log", "--type", type).stdout.splitlines()))

    def stop(self, *message, name="zero"):
        done = self.run("sisobus", "--json", "await", name, *message, "--timeout", "60")
        assert done.returncode == 0, self.account()
        return json.loads(done.stdout)["stop"]

    def account(self):
        log = self.run("sisobus", "log").stdout[-3000:]
        return f"\n{log}\n{self.run('sisobus', 'screen', 'zero').stdout}\n{(self.box / 'data/hub.log').read_text()}"

    def heard(self, text):
        """How often the newest request to the model has this text."""
        requests = self.requests()
        encoded = json.dumps(mock_model.conversation(requests[-1]), ensure_ascii=False) if requests else ""
        return encoded.count(json.dumps(text, ensure_ascii=False)[1:-1])

    def tmux(self, *words):
        return self.run("tmux", "-S", "/box/data/run/tmux.sock", *words).stdout

    def keys(self, *keys):
        self.tmux("send-keys", "-t", self.pane, *keys)

    def type(self, text):
        """As a person would. Codex takes an Enter that comes with the text for part of a paste."""
        self.keys("-l", text)
        self.shows(text)
        self.until(lambda: self.keys("Enter") or not re.search(rf"{re.escape(text)}\s*\n─", self.screen()))

    def screen(self):
        return self.json("screen", "zero")["text"]

    def shows(self, text):
        self.until(lambda: text in self.screen())

    def tagged(self):
        """The processes of any agent's life."""
        return self.run("sh", "-c", "grep -ls SISOBUS_LIFE=sisobus /proc/[0-9]*/environ").stdout.split()

    def kill_services(self):
        processes = sorted(self.json("info")["processes"], key=lambda process: process["role"] != "hub")
        assert self.run("sh", "-c", f"kill -9 {' '.join(str(one['pid']) for one in processes)}").returncode == 0


@pytest.fixture(scope="package")
def _spare_boxes():
    """Starting a sandbox and its services costs more than most tests do, so a test that passed hands its own on."""
    boxes = []
    yield boxes
    for box in boxes:
        box.close()


@pytest.fixture
def box(request, tmp_path, harness, _spare_boxes):
    tools.need(tools.harness(harness), f"{harness} could not be installed; that takes npm's registry")
    tools.need(sandbox.available(), "A real harness runs only in namespaces, and `unshare` cannot make them here")
    box, failures = _spare_boxes.pop() if _spare_boxes else Box(tmp_path), request.session.testsfailed
    try:
        box.set_up(harness)
        yield box
        if request.session.testsfailed == failures and box.clear():
            _spare_boxes.append(box)
    finally:
        if box not in _spare_boxes:
            box.close()
