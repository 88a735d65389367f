"""Whole teams of the real CLIs. The mock model does what each message asks for, so the test plays its judgement."""

import json
import re

import pytest

from tests.support import mock_model
from tests.support.world import ARM_JOB

MANIFEST = """
models: {deep: {harness: claude}, quick: {harness: pi}, bulk: {harness: codex}}
reasoning_model: deep
throughput_model: quick
zero: {folder: /box/bin}
repositories: {shop: {path: /box/shop, gate: test -s cart, protected: [secrets]}}
human_only: [git push]
unattended: true
"""
GIT = "git -c user.name=Test -c user.email=test@example.com"

pytestmark = pytest.mark.parametrize("harness", ["claude"])


@pytest.fixture
def fleet(box):
    box.install("codex", "pi")
    assert box.run("sh", "-c", f"{GIT} commit -q --allow-empty -m Begin").returncode == 0
    box.json("close", "ada")
    box.apply(MANIFEST)
    return box


def requests_of(box, name):
    return [request for request in box.requests() if f"You are `{name}`" in json.dumps(request)]


def has(box, name, wish):
    """The agent is asked to do this, and has done it."""
    assert box.stop(wish, name=name) == "idle"
    return json.dumps(mock_model.conversation(requests_of(box, name)[-1])[-3:])


def runs(box, name, command):
    return has(box, name, f"please run: {command}")


def job_of(box, name):
    return box.until(lambda: [e["job"] for e in box.events("job.opened") if e["agent"] == name])[-1]


def woken_by_handoff(box, parent, child, wish):
    """How many requests the parent makes between the child's being asked to finish and both being at rest."""
    before = len(requests_of(box, parent))
    box.json("send", child, wish)
    box.until(lambda: box.state(child) == "parked")
    box.until(lambda: not box.json("inbox", parent))
    assert box.stop(name=parent) == "idle"
    return len(requests_of(box, parent)) - before


def test_from_an_intent_to_the_digest(fleet):
    box = fleet
    box.json("spawn", "zero")
    intent = box.json("intent", "add", "I want a cart.")["id"]
    runs(
        box, "zero", f"sisobus task add Cart --intent {intent} --repository shop --tracker SHOP-1 && sisobus task wave"
    )
    box.until(lambda: requests_of(box, "t1"))
    order = "".join(mock_model.texts(mock_model.conversation(requests_of(box, "t1")[0])))
    assert "> I want a cart." in order and "Plane: SHOP-1" in order

    # Unattended, Claude Code asks for no permission, and still meets the gates.
    workspace = box.box / f"data/teams/{box.team}/workspaces/T1"
    writing = {"file_path": f"/box/data/teams/{box.team}/workspaces/T1/secrets", "content": "x"}
    assert "is protected" in has(box, "t1", f"please call: Write {json.dumps(writing)}")
    assert "held as A1" in runs(box, "t1", "touch pushed && git push")
    assert not (workspace / "secrets").exists() and not (workspace / "pushed").exists()
    box.json("approve", "A1", "--deny")

    (box.box / "job").write_text(f"{ARM_JOB}\nFILES: cart")
    runs(box, "t1", "sisobus spawn count --brief /box/job && sisobus spawn bulk --model bulk --brief /box/job")
    assert "outside the FILES" in has(box, "count", 'please call: write {"path": "other", "content": "x"}')
    has(box, "count", 'please call: write {"path": "cart", "content": "A cart."}')
    assert box.stop(name="bulk") == "idle"
    assert box.stop("Take stock.", name="t1") == "idle"
    for arm in ("count", "bulk"):
        assert woken_by_handoff(box, "t1", arm, f"please say: [RESULT {job_of(box, arm)}] It is there.") == 1
    runs(box, "t1", f"sisobus accept count && sisobus accept bulk && git add cart && {GIT} commit -qm Cart")

    assert box.stop("Take stock.") == "idle"
    assert (
        woken_by_handoff(box, "zero", "t1", "please run: sisobus handoff Built --evidence Seen --remains Nothing") == 1
    )
    assert "T1 has landed" in runs(box, "zero", "sisobus accept t1")
    box.until(lambda: [agent["name"] for agent in box.json("status")["agents"]] == ["zero"] and not workspace.exists())
    assert (box.box / "shop/cart").read_text() == "A cart."
    assert box.events("handoff.submitted")[-1]["done_by"] == "arms"
    story = r"Intent .*I want a cart.*T1 added.*to t1.*count handed.*t1 handed.*landed.*T1 completed.*t1 was closed"
    assert re.search(story, box.run("sisobus", "digest").stdout, re.DOTALL)


def test_a_result_survives_mail_that_follows_it_at_once_and_a_dialog_is_reported(box):
    box.apply("escalate_after_minutes: 0.02")
    box.spawn("--brief", "-", name="bo", stdin="please run: touch asked")
    box.until(lambda: "bo waits at a dialog" in str(box.json("status")["needs_operator"]))
    box.keys("Enter")
    # Until the key has taken effect, an await rightly ends at once on the dialog.
    box.until(lambda: (box.box / "shop/asked").exists() and len(box.requests()) > 1)
    assert box.stop("Go on.", name="bo") == "idle"
    (box.box / "hold").touch()
    box.json("send", "bo", f"please say: [RESULT {job_of(box, 'bo')}] It is there.")
    box.until(lambda: box.heard("It is there."))
    box.reaches(box.json("send", "bo", "One more thing.")["id"], "sent")
    (box.box / "hold").unlink()
    assert "It is there." in box.until(lambda: box.events("handoff.submitted"))[0]["body"]


def test_a_template_is_paused_killed_resumed_and_dissolved(fleet):
    box = fleet
    (box.box / "team.yaml").write_text(MANIFEST)
    box.run("sh", "-c", f"cd /box/data/teams && mkdir qa && cp {box.team}/env qa")
    box.env["SISOBUS_TEAM"] = "qa"
    box.json("team", "new", "qa", "--manifest", "/box/team.yaml", "--template", "hotfix")
    assert {agent["name"]: agent["state"] for agent in box.json("status")["agents"]} == {
        "zero": "running",
        "integrator": "unstarted",
        "auditor": "unstarted",
    }
    box.json("task", "add", "Mend the cart", "--member", "integrator")
    box.json("task", "wave")
    box.until(lambda: requests_of(box, "integrator"))
    assert "Your persona: integrator" in json.dumps(requests_of(box, "integrator")[0])
    runs(box, "integrator", "sisobus checkpoint 'At step three.'")

    assert box.json("team", "pause")["state"] == "paused" and box.tagged() == []
    assert "The team is pausing" in json.dumps(requests_of(box, "integrator")[-1])
    assert "team resume" in box.run("sisobus", "team", "new", "qa", "--template", "hotfix").stderr
    box.json("send", "integrator", "Sent during the pause.")
    box.kill_services()
    box.tmux("kill-server")

    before = len(requests_of(box, "integrator"))
    assert box.json("status")["state"] == "paused"
    box.json("team", "resume")
    [request] = box.until(lambda: requests_of(box, "integrator")[before:])
    news = mock_model.texts(mock_model.conversation(request))
    assert "Mend the cart" in news[0] and "At step three." in news[-1] and "Sent during the pause." in news[-1]
    assert [(task["status"], task["assignee"]) for task in box.json("task", "list")] == [("in_progress", "integrator")]

    assert "Work is in progress" in box.run("sisobus", "team", "dissolve").stderr
    assert "Mend the cart" in box.json("team", "dissolve", "--force", "--lesson", "Start smaller.")["record"]
    box.until(lambda: box.tagged() == [])
    seq = box.json("status")["seq"]
    assert box.json("task", "list")[0]["status"] == "dissolved" and box.json("replay")["events"] >= seq
