"""What only the real Codex does."""

import pytest

pytestmark = pytest.mark.parametrize("harness", ["codex"])

POOLS = """
folders: [/box/shop]
models:
  qwen: {harness: codex, model: qwen3, url: "http://127.0.0.1:8080/pool/v1", key_variable: POOL_KEY}
  away: {harness: codex, model: qwen3, url: "http://127.0.0.1:9/v1"}
"""


def test_a_named_model_runs_on_its_pool_and_one_that_is_down_sends_the_work_back(box):
    box.apply(POOLS)
    down = box.run("sisobus", "spawn", "lin", "--model", "away", SISOBUS_TOKEN=box.ada).stderr
    assert "The pool away at http://127.0.0.1:9/v1 is down" in down and "ada should do the work itself" in down
    assert "needs its key as POOL_KEY" in box.run("sisobus", "spawn", "zero", "--model", "qwen").stderr
    with box.team_env.open("a") as env:
        env.write("POOL_KEY=for-the-pool\n")
    spawned = box.json("spawn", "zero", "--model", "qwen")
    assert (spawned["harness"], spawned["model"]) == ("codex", "qwen3")
    assert [box.stop(text) for text in ("By typing.", "By the queue.")] == ["idle", "idle"]
    assert {(r["path"], r["model"], r["key"]) for r in box.requests()} == {
        ("/pool/v1/responses", "qwen3", "Bearer for-the-pool")
    }
    assert "for-the-pool" not in box.run("sh", "-c", "sisobus --json log; cat /proc/[0-9]*/cmdline").stdout


def test_its_sandbox_stays_shut_and_spawning_is_not_approved_ahead(box):
    box.spawn()
    assert box.stop("please run: sisobus report 'Through the wall.'") == "idle"
    assert box.json("inbox") == []
    assert box.stop('please call: mcp__sisobus.spawn {"name": "bo", "harness": "codex"}') == "blocked"
    box.keys("Enter")
    box.until(lambda: "bo" in box.run("sisobus", "status").stdout and box.state("bo") == "running")


def kill(box):
    box.apply("watchdog: {restarts: 0}")  # Or it might be back before the test resumes it.
    box.run("sh", "-c", f"kill -9 {' '.join(path.split('/')[2] for path in box.tagged())}")
    box.until(lambda: box.state() == "gone")


def test_a_subagent_keeps_it_from_stopping_and_from_being_parked(box):
    box.spawn()
    box.send('please call: multi_agent_v1.spawn_agent {"message": "please wait"}')
    box.until(lambda: len(box.requests()) >= 3 and "Noted." in box.screen())
    assert "middle of a turn" in box.run("sisobus", "park", "zero").stderr
    assert box.run("sisobus", "await", "zero", "--timeout", "1.5").returncode == 75
    (box.box / "go").touch()
    assert box.stop() == "idle"


def test_a_side_chat_is_not_its_conversation_and_queued_mail_that_outlives_it_comes_once(box):
    config = box.box / "home/.codex/config.toml"
    config.write_text(f"tui.status_line = []\n{config.read_text()}")
    spawned = box.spawn()
    assert box.stop("first parcel") == "idle"
    box.type("/side")
    box.until(lambda: len(list(box.box.glob("home/.codex/thread-writer-locks/0*.lock"))) == 2)
    queued = box.send("second parcel")
    box.reaches(queued, "sent")
    kill(box)
    assert box.json("resume", "zero")["session"] == spawned["session"]
    box.reaches(queued, "received")
    assert box.stop("third parcel") == "idle"
    assert [box.heard(f"{nth} parcel") for nth in ("first", "second", "third")] == [1, 1, 1]


def test_a_turn_that_its_life_died_in_does_not_keep_the_next_life_busy(box):
    spawned = box.spawn()
    (box.box / "hold").touch()
    box.reaches(box.send("first parcel"), "received")
    kill(box)
    (box.box / "hold").unlink()
    assert box.json("resume", "zero")["session"] == spawned["session"]
    assert box.stop("second parcel") == "idle"
    assert (box.heard("first parcel"), box.heard("second parcel")) == (1, 1)
