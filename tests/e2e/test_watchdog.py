"""The watchdog on the real Claude Code, Codex and pi."""

import re

import pytest

pytestmark = pytest.mark.parametrize("harness", ["codex", "claude", "pi"])

QUICK = (
    "unattended: true\nwatchdog: {check_seconds: 0.3, stale_minutes: 0.02, wedged_minutes: 0.05, backoff_seconds: 0.1}"
)
# tmux continues a pane's first process when that stops, so the harness gets a parent, as under a version manager.
WRAPPER = '#!/bin/sh\n"$0.real" "$@"\n'


def health(box):
    return box.json("health", "zero")["agents"][0]


def signal_all(box, name, but=None):
    pids = {path.split("/")[2] for path in box.tagged()} - {but}
    box.run("sh", "-c", f"kill -{name} {' '.join(pids)}")


def lives(box):
    return len(box.events("spawn.succeeded"))


def test_scenario_14_a_silent_tool_call_is_left_alone_and_a_frozen_harness_is_restarted(box, harness):
    program = box.box / "bin" / harness
    program.rename(f"{program}.real")
    program.write_text(WRAPPER)
    program.chmod(0o755)
    box.apply(QUICK)
    box.spawn()
    box.send("please run: touch began; until [ -e go ]; do sleep 0.5; done")
    box.until((box.box / "shop/began").exists)
    found = box.until(lambda: re.search(r"for ([6-9]|\d\d) s", (now := health(box))["evidence"][-1]) and now)
    assert found["health"] == "viable" and "has not returned" in found["evidence"][0]
    (box.box / "shop/go").touch()
    assert box.stop() == "idle" and health(box)["health"] == "idle"
    assert (box.events("agent.pinged"), box.events("agent.wedged"), lives(box)) == ([], [], 1)

    signal_all(box, "STOP", but=box.tmux("display-message", "-p", "-t", box.pane, "#{pane_pid}").strip())
    box.until(lambda: health(box)["health"] == "wedged")
    box.reaches(box.send("Are you there?"), "received")
    assert box.stop() == "idle"
    assert (lives(box), box.heard("touch began; until") > 0, box.heard("Are you there?")) == (2, True, 1)
    (box.box / "bin" / f"{harness}.real").unlink()


def test_agent_zero_outlives_a_crash_and_an_outage_but_not_a_quit(box, harness):
    box.apply(QUICK)
    box.spawn()
    assert box.stop("Remember the heron.") == "idle"
    requests = len(box.requests())
    signal_all(box, "KILL")
    box.until(lambda: lives(box) == 2)
    assert len(box.requests()) == requests

    (box.box / "hold").touch()
    box.send("A long thought.")
    box.until(lambda: box.heard("A long thought."))
    box.until(lambda: box.events("agent.pinged"))
    box.kill_services()
    box.tmux("kill-server")
    (box.box / "hold").unlink()
    assert "unfinished work: zero" in box.json("inbox", "--wait", "30")[0]["text"]
    box.until(lambda: box.heard("Your pane was lost"))
    assert box.stop() == "idle" and (box.heard("Remember the heron."), lives(box)) == (1, 3)

    box.pane = box.json("status")["agents"][0]["pane"]
    box.until(lambda: box.keys("C-c", "C-c") or box.state() == "gone")
    assert (health(box)["action"], len(box.events("restart.scheduled"))) == ("", 2), box.account()


def test_a_shutdown_that_begins_with_the_agent_resumes_its_work(box, harness):
    box.apply("unattended: true\nwatchdog: {restarts: 0}")
    box.spawn()
    box.send("please run: touch began; sleep 600")
    box.until((box.box / "shop/began").exists)
    signal_all(box, "TERM")
    box.until(lambda: (box.box / "data/locks" / box.team / "zero.memo").read_text().endswith("ended"))
    box.kill_services()
    box.tmux("kill-server")
    assert "unfinished work: zero" in box.json("inbox", "--wait", "30")[0]["text"]
    box.until(lambda: box.heard("Your pane was lost"))
    assert box.events("agent.gone") == []
