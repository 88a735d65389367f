"""Backups of a running installation, and what comes of them in another."""

import json
import os
import shutil
import signal
import threading
import zipfile
from pathlib import Path

import pytest
import redis

from sisobus.domain.restores.commands import Release, ShowHold
from sisobus.operations import backup as backing_up
from sisobus.store import backups
from tests.support.external import DURABLE, external, free_port
from tests.support.installation import Installation
from tests.support.waiting import running, until


@pytest.fixture
def other(tmp_path):
    with Installation(tmp_path / "other", SISOBUS_DELIVERY_WORKERS="1") as installation:
        yield installation


@pytest.fixture
def url(tmp_path):
    with external(tmp_path, free_port(), *DURABLE) as url:
        yield url


def log_of(site, team):
    return site.run("--json", "--team", team, "log").stdout.splitlines()


def test_a_restore_brings_back_events_and_files_and_holds_effects_until_it_is_released(own, other, new_team, tmp_path):
    team, ops, file = new_team(own), new_team(own), tmp_path / "all.zip"
    folder = Path(own.home.file("teams", team.name))
    (folder / "env").write_text("KEY=hunter2hunter2\n")
    (folder / "history").mkdir()
    (folder / "history/one.jsonl").write_text("Said.\n")
    (folder / "history/link").symlink_to(folder / "env")
    kept, revoked = (team.operator.create_token(name, "read").token for name in ("kept", "revoked"))
    old = team.ada.report("Old,\r\n\0and archived.")
    team.json("archive", "--keep", "1")
    bo = team.stand_in("bo")
    team.operator.send("bo", "Before.")
    until(lambda: bo.texts() == ["Before."])
    until(lambda: '"message.sent"' in log_of(own, team.name)[-1])
    before = log_of(own, team.name)

    taken = own.json("backup", str(file))
    assert taken["left_out"] == ["operator.token", f"teams/{team.name}/env", f"teams/{team.name}/history/link"]
    assert file.stat().st_mode & 0o777 == 0o600 and other.json("backup", "--check", str(file)) == taken
    with zipfile.ZipFile(file) as archive:
        assert not any(b"hunter2" in archive.read(name) for name in archive.namelist())
    team.operator.revoke_token("revoked")
    team.stand_in("late")

    other.json("up")  # As any command does on a new machine.
    restored = other.json("restore", str(file))
    assert {one["agent"] for one in restored["still_running"]} == {"bo", "late"}
    assert log_of(other, team.name)[: len(before)] == before
    assert json.loads(log_of(other, team.name)[len(before)])["type"] == "log.restored"
    assert Path(other.home.file("teams", team.name, "history/one.jsonl")).read_text() == "Said.\n"
    assert other.json("--team", team.name, "replay")["matched"]
    for token in (team.tokens["ada"], kept, revoked):
        assert other.refusal("--team", team.name, "status", token=token)["code"] == "bad_token"

    there = other.client(team.name)
    zero = other.client(token=there.agent_token("zero").token)
    assert zero.inbox()[0].id == old.id
    sent = zero.send(f"{ops.name}/zero", "Across.")
    assert there.call(ShowHold()).effects[-1] == f"forward 1 message to {ops.name}/zero"
    assert other.refusal("--team", team.name, "spawn", "cy", "--harness", "command", "--", "cat")["code"] == "on_hold"
    assert other.refusal("release", "--all")["code"] == "original_running"
    assert there.message(sent.id).status == "stored"

    own.tmux("kill-server")
    until(lambda: not any(running(one["pid"]) for one in restored["still_running"]))
    assert other.json("release", "--all", "--token", "kept")["suspended"] == ["revoked"]
    until(lambda: there.message(sent.id).status == "sent")
    assert other.json("--team", team.name, "status", token=kept)["team"] == team.name
    assert other.refusal("--team", team.name, "status", token=revoked)["code"] == "bad_token"
    assert there.call(Release()) is False
    other.json("--team", team.name, "archive", "--keep", "1")
    assert log_of(other, team.name)[: len(before)] == before


def test_after_a_release_an_agent_that_outlived_the_store_is_replaced_and_not_doubled(own, new_team, tmp_path):
    team, file = new_team(own), str(tmp_path / "b.zip")
    (env := Path(own.home.team_env(team.name))).write_text("KEY=hunter2\n")
    bo = team.stand_in("bo")
    assert own.json("backup", file, "--with-secrets")["left_out"] == []
    own.json("down")
    env.unlink()
    shutil.rmtree(own.home.file("redis"))
    assert own.refusal("up")["code"] == "other_store"

    [old] = own.json("restore", file)["still_running"]
    sent = team.operator.send("bo", "Held.")
    assert (env.read_text(), env.stat().st_mode & 0o777) == ("KEY=hunter2\n", 0o600)
    assert team.json("release", "--dry-run")["teams"][0]["effects"][-1] == "resume bo, with 1 message"
    assert running(old["pid"]) and team.operator.message(sent.id).status == "stored"
    team.json("release")
    until(lambda: "Held." in bo.texts())
    assert not running(old["pid"])


def test_a_backup_among_senders_never_has_an_effect_without_its_cause(own, new_team, tmp_path):
    one, two, done = new_team(own), new_team(own), threading.Event()

    def send(sender, to):
        while not done.is_set():
            sender.zero.send(f"{to.name}/zero", "Over.")

    threads = [threading.Thread(target=send, args=pair) for pair in ((one, two), (two, one))]
    for thread in threads:
        thread.start()
    try:
        until(lambda: one.zero.inbox() and two.zero.inbox())
        for _ in range(5):
            backing_up.back_up(own.client(), path := str(tmp_path / "b.zip"), False, False, lambda *_: None)
            with backups.opened(path) as backup:
                events = [event for team in (one, two) for page in backup.records(team.name) for event, _ in page]
            ids = {f"m{event.seq}-{event.commit}" for event in events}
            named = {
                id for event in events for id in (getattr(event, "origin", None), *getattr(event, "ids", ())) if id
            }
            assert named and named <= ids
    finally:
        done.set()
        for thread in threads:
            thread.join()


def test_a_restore_overwrites_no_newer_or_other_log_and_a_backup_no_other_file(own, other, new_team, tmp_path):
    team, (early, late, notes) = new_team(own), (str(tmp_path / name) for name in ("early", "late", "notes"))
    own.json("backup", early)
    for n in range(9):
        team.ada.report(f"Later {n}.")
        team.operator.create_token(f"t{n}", "read")
    own.json("backup", late)
    Path(notes).write_text("Mine.")
    assert own.refusal("backup", notes)["code"] == other.refusal("backup", late)["code"] == "file_exists"
    assert own.refusal("backup", str(tmp_path / "no/folder"))["code"] == "os_error"
    assert own.refusal("backup", own.home.file("teams", team.name, "history/b.zip"))["code"] == "inside_backup"
    assert own.refusal("backup", late, token=team.tokens["zero"])["code"] == "not_allowed"
    assert other.refusal("restore", late, token=team.tokens["zero"])["code"] == "not_allowed"
    assert own.refusal("restore", early)["code"] == "store_not_empty"
    before = log_of(own, team.name)
    own.json("down")
    assert own.refusal("restore", early)["code"] == "newer_log"
    assert log_of(own, team.name) == before

    other.json("restore", early)
    assert "may be their only copy" in other.refusal("backup", late)["message"]
    other.json("backup", early)
    other.json("down")
    assert other.refusal("restore", late)["code"] == "diverged_log"
    assert not list(tmp_path.glob(".sisobus-*"))


def test_a_killed_restore_leaves_no_half_installation_and_runs_again_onto_an_external_redis(
    own, other, new_team, tmp_path, url
):
    team, file = new_team(own), str(tmp_path / "b.zip")
    for _ in range(4):
        team.operator.send_many([("zero", "Many.")] * 5000)
    own.json("backup", file)
    server = redis.Redis.from_url(url)
    env = {"SISOBUS_REDIS_URL": url}

    killed = other.start("restore", file, env=env)
    while not server.exists(f"sisobus:{{{team.name}}}:restoring"):
        assert killed.poll() is None
    os.kill(killed.pid, signal.SIGKILL)
    killed.communicate()
    assert server.keys("*:log") == []

    server.config_set("maxmemory", "4mb")
    assert "Nothing is restored" in other.refusal("restore", file, env=env, exit=75)["message"]
    assert server.keys("*:log") == server.keys("*:restoring") == []
    server.config_set("maxmemory", 0)
    for _ in range(2):  # The second finds it done.
        other.json("restore", file, env=env)
        assert other.json("info")["redis_url"] == url.replace("hunter2", "***")
        assert other.client(team.name).state().events["log.restored"] == 1
        assert len(other.client(team.name).state().inboxes["zero"]) == 20_000
        other.json("down")
    assert server.ttl(f"sisobus:{{{team.name}}}:log") == -1
