import json
import os
import re

import pytest

from tests.support import mock_model, sandbox, tools
from tests.support.waiting import until


class Box(sandbox.Sandbox):
    """A sandbox with the team `labs` and its owner `ada`, who pulls her inbox. The agent under test is `zero`."""

    def set_up(self, harness):
        self.harness = harness
        self.env["SISOBUS_DELIVERY_WORKERS"] = "1"
        self.json("team", "new", "labs")
        (self.box / "data/teams/labs/env").write_text("".join(f"{k}={v}\n" for k, v in sandbox.MODEL_ENV.items()))
        self.ada = self.json("agent", "add", "ada")["token"]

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


@pytest.fixture
def box(tmp_path, harness):
    program = tools.need(tools.harness(harness), f"{harness} could not be installed; that takes npm's registry")
    tools.need(sandbox.available(), "A real harness runs only in namespaces, and `unshare` cannot make them here")
    with Box(tmp_path, {harness: program, "node": tools.node()}, os.environ["PATH"]) as box:
        box.set_up(harness)
        yield box
