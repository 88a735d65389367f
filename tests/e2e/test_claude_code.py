"""The real Claude Code, from npm, in a pane. Only the model behind it is a stand-in."""

import json
import os

import pytest

from tests.support import sandbox, tools
from tests.support.waiting import until


@pytest.fixture
def box(tmp_path):
    claude = tools.need(tools.claude(), "Claude Code could not be installed; that takes npm and its registry")
    tools.need(sandbox.available(), "Claude Code runs only in namespaces, and `unshare` cannot make them here")
    with sandbox.Sandbox(tmp_path, claude, os.environ["PATH"]) as box:
        box.json("team", "new", "labs")
        (box.box / "data/teams/labs/env").write_text("".join(f"{k}={v}\n" for k, v in sandbox.MODEL_ENV.items()))
        box.ada = box.json("agent", "add", "ada")["token"]
        yield box


def spawn_zero(box, *args):
    return box.json("spawn", "zero", "--harness", "claude", "--cwd", "/box/shop", "--", *args)


def report(box, text):
    return box.json("report", text, SISOBUS_TOKEN=box.ada)["id"]


def reaches(box, id, status):
    until(lambda: box.json("message", id)["status"] == status, what=lambda: box.run("sisobus", "log").stdout)


def heard(request, text):
    return json.dumps(request["messages"], ensure_ascii=False).count(text)


def tmux(box, *words):
    return box.run("tmux", "-S", "/box/data/run/tmux.sock", *words).stdout


def kill_services(box):
    processes = sorted(box.json("info")["processes"], key=lambda process: process["role"] != "hub")
    assert box.run("sh", "-c", f"kill -9 {' '.join(str(process['pid']) for process in processes)}").returncode == 0


def test_a_report_reaches_the_model_once_and_survives_a_crash(box):
    spawned = spawn_zero(box)
    assert spawned["session"] and box.requests() == []
    tmux(box, "send-keys", "-t", spawned["pane"], "-l", "half a thought")

    id = report(box, "The login page is live. 完成")
    reaches(box, id, "received")
    [request] = until(box.requests)
    assert heard(request, "The login page is live. 完成") == 1
    assert heard(request, f"[sisobus {id} report from ada]") == 1
    assert [(step["status"], step["detail"]) for step in box.json("message", id)["trail"]] == [
        ("stored", ""),
        ("sent", "session socket"),
        ("received", "transcript"),
    ]
    assert box.json("inbox", "zero") == []
    assert heard(request, "half a thought") == 0
    assert "half a thought" in tmux(box, "capture-pane", "-p", "-t", spawned["pane"])

    before = box.json("state")
    kill_services(box)
    assert box.json("replay")["digest"] == before["digest"]
    reaches(box, report(box, "!touch marker"), "received")
    last = until(lambda: [request for request in box.requests() if heard(request, "!touch marker")])[-1]
    assert (heard(last, "The login page is live."), heard(last, "!touch marker")) == (1, 1)
    assert not (box.box / "shop/marker").exists()


def test_mail_to_a_busy_agent_is_only_sent_and_its_backlog_goes_as_one_turn(box):
    spawn_zero(box)
    (box.box / "hold").touch()
    reaches(box, report(box, "the first"), "received")
    queued = report(box, "the second")
    reaches(box, queued, "sent")
    backlog = [report(box, "the third"), report(box, "the fourth")]
    kill_services(box)
    assert [box.json("message", id)["status"] for id in (queued, *backlog)] == ["sent", "stored", "stored"]

    (box.box / "hold").unlink()
    reaches(box, backlog[-1], "received")
    requests = until(lambda: heard(box.requests()[-1], "the fourth") and box.requests())
    assert [heard(requests[-1], f"the {nth}") for nth in ("first", "second", "third", "fourth")] == [1, 1, 1, 1]
    assert len(requests) == 3


def test_mail_that_joins_a_tool_result_is_received_and_the_agent_can_report(box):
    spawn_zero(box, "--permission-mode", "manual", "--allowedTools", "Bash")
    (box.box / "run").write_text("touch began; until [ -e go ]; do sleep 0.1; done; sisobus report 'All is well.'")
    report(box, "the first")
    until((box.box / "shop/began").exists)
    id = report(box, "the second")
    reaches(box, id, "sent")
    (box.box / "shop/go").touch()
    reaches(box, id, "received")
    until(lambda: heard(box.requests()[-1], "the second") == 1)
    assert [(mail["from"], mail["text"]) for mail in box.json("inbox")] == [("zero", "All is well.")]


def test_a_folder_that_nobody_named_is_not_trusted(box):
    done = box.run("sisobus", "spawn", "zero", "--harness", "claude")
    assert done.returncode == 1
    assert "name the folder with --cwd" in done.stderr and "Trust this folder?" in done.stderr
    assert tmux(box, "list-panes", "-a") == ""
