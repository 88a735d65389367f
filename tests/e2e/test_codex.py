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
    with (box.box / "data/teams/labs/env").open("a") as env:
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


def test_a_turn_that_its_life_died_in_does_not_keep_the_next_life_busy(box):
    spawned = box.spawn()
    (box.box / "hold").touch()
    box.reaches(box.send("first parcel"), "received")
    box.run("sh", "-c", f"kill -9 {' '.join(path.split('/')[2] for path in box.tagged())}")
    assert box.stop() == "gone"
    (box.box / "hold").unlink()
    assert box.json("resume", "zero")["session"] == spawned["session"]
    assert box.stop("second parcel") == "idle"
    assert (box.heard("first parcel"), box.heard("second parcel")) == (1, 1)
