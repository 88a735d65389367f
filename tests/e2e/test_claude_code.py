"""What only the real Claude Code does."""

import pytest

pytestmark = pytest.mark.parametrize("harness", ["claude"])


def test_a_report_reaches_the_model_once_and_survives_a_crash(box):
    def report(text):
        return box.json("report", "-", stdin=text, SISOBUS_TOKEN=box.ada)["id"]

    box.spawn()
    assert box.requests() == []
    id = report("The login page is live. 完成")
    box.reaches(id, "received")
    assert len(box.until(box.requests)) == 1
    assert (box.heard("The login page is live. 完成"), box.heard(f"[sisobus {id} report from ada]")) == (1, 1)
    assert [(step["status"], step["detail"]) for step in box.json("message", id)["trail"]] == [
        ("stored", ""),
        ("sent", "session socket"),
        ("received", "transcript"),
    ]
    assert box.stop() == "idle" and box.json("inbox", "zero") == []

    box.until(lambda: box.json("cost")["models"])  # Or the turn's usage could be recorded in between.
    before = box.json("state")
    box.kill_services()
    assert box.json("replay")["digest"] == before["digest"]
    largest = report("ab\n" * 349_000)
    box.reaches(report("A small one."), "received")
    box.until(lambda: box.heard("A small one."))
    assert (box.heard("The login page is live."), box.heard(f"`sisobus message {largest}` gives all of it")) == (1, 1)


def test_a_turn_ends_well_while_the_hub_is_down_and_its_mail_is_not_sent_again(box):
    box.spawn()
    (box.box / "hold").touch()
    box.reaches(box.send("first parcel"), "received")
    queued = box.send("second parcel")
    box.reaches(queued, "sent")
    box.json("down")
    (box.box / "hold").unlink()
    box.until(lambda: box.heard("second parcel"))
    box.json("up")
    box.reaches(queued, "received")
    assert box.stop() == "idle" and "error" not in box.screen().lower()
    assert (len(box.requests()), box.heard("second parcel")) == (2, 1)


def test_only_a_folder_that_was_named_or_declared_is_trusted_and_bypass_mode_needs_the_manifest(box):
    done = box.run("sisobus", "spawn", "zero", "--harness", "claude")
    assert done.returncode == 1
    assert "name the folder with --cwd" in done.stderr and "Trust this folder?" in done.stderr
    assert (box.tmux("list-panes", "-a"), box.tagged()) == ("", [])
    words = ("sisobus", "spawn", "lin", "--harness", "claude", "--cwd", "/box/shop")
    assert "whether to trust" in box.run(*words, SISOBUS_TOKEN=box.ada).stderr
    box.apply("folders: [/box]")
    assert box.json(*words[1:], SISOBUS_TOKEN=box.ada)["contract"] == "arm"
    done = box.run("sisobus", "spawn", "zero", "--harness", "claude", "--", "--dangerously-skip-permissions")
    assert "unattended: true" in done.stderr


def test_an_idle_agent_parks_by_itself_but_not_with_background_work_or_a_schedule(box):
    box.apply("unattended: true")
    box.spawn()
    waiting = '{"command": "until [ -e go ]; do sleep 0.1; done", "run_in_background": true}'
    assert box.stop(f"please call: Bash {waiting}") == "idle"
    assert "background" in box.run("sisobus", "park", "zero").stderr
    (box.box / "shop/go").touch()
    assert box.stop() == "idle"  # The end of that command gives it a turn.
    box.apply("{unattended: true, park_after_minutes: 0.02}")
    box.until(lambda: box.state() == "parked")
    box.apply("unattended: true")
    assert box.stop("please say: `\u276f npm test`") == "idle"
    box.keys("-l", "half a thought")
    box.shows("half a thought")
    box.keys("C-s")
    box.shows("draft stashed")
    assert "holds a draft" in box.run("sisobus", "park", "zero").stderr
    box.keys("C-s")
    box.shows("half a thought")
    box.keys("C-u")
    assert box.stop('please call: CronCreate {"cron": "0 0 1 6 *", "prompt": "Look around."}') == "idle"
    assert "scheduled prompts" in box.run("sisobus", "park", "zero").stderr
