"""Damage stops one team, and each way forward that the diagnosis names really works."""

import json
from pathlib import Path
from zlib import crc32

import pytest

from sisobus.domain.errors import Damaged
from tests.support.waiting import until

SECRET = "the-password-is-swordfish"


def spoil(site, *pairs):
    site.json("down")
    for file in Path(site.home.file("redis", "appendonlydir")).glob("*.aof"):
        content = file.read_bytes()
        for was, becomes in pairs:
            content = content.replace(was, becomes)
        file.write_bytes(content)


def texts(team):
    return [mail.text for mail in team.operator.inbox("zero")]


def mend(site, *words):
    done = site.run("--json", "mend", *words)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def test_damage_behind_the_snapshot_stops_its_team_until_a_backup_mends_it(own, new_team, tmp_path):
    team, ops, file = new_team(own), new_team(own), str(tmp_path / "b.zip")
    hit, gone, leaked = (team.ada.report(text) for text in ("A precious text.", "Deleted.", f"Oh, {SECRET}, sorry."))
    own.json("backup", file)
    team.json("erase", str(leaked.seq), "--text", SECRET)
    team.ada.report("Newer than the backup.")
    whole = texts(team)
    own.redis().xdel(f"sisobus:{{{team.name}}}:log", f"{gone.seq}-0")
    spoil(own, (b"precious", b"precioux"), (b", sorry", b", sorri"))

    team.json("status")
    assert f"at event {hit.seq}: its body" in team.refusal("why", str(hit.seq))["message"]
    for restart in (["up"], ["down", "up"]):
        for command in restart:
            own.json(command)
        assert team.refusal("send", "zero", "More.")["code"] == "log_damaged"
    ops.ada.report("We go on.")
    assert "sisobus mend" in own.run("doctor").stdout
    assert own.refusal("backup", file)["code"] == "log_damaged"
    assert own.json("backup", f"{file}.2", "--despite-damage")["events"][team.name] < hit.seq
    assert own.json("backup", f"{file}.2", "--check")["cut_short"] == [team.name]

    status, found = mend(own)
    [plan] = found["damaged"]
    assert (status, plan["events_lost"], found["last_backup"]) == (1, [[gone.seq] * 2], file)
    assert own.refusal("mend", "--give-up")["code"] == "backup_has_more"
    status, found = mend(own, file)
    assert (status, found["damaged"][0]["recovered"]) == (0, [[hit.seq, leaked.seq]])
    assert not found["damaged"][0]["may_unerase"]
    assert texts(team) == whole and SECRET not in team.run("log").stdout
    team.ada.report("The same token works.")
    assert team.json("replay")["matched"] and mend(own)[1]["damaged"] == []


def test_with_no_backup_the_loss_is_explicit_recorded_and_no_larger_than_it_must_be(own, new_team):
    team = new_team(own)
    lost = team.ada.report("Its event is hit.")
    team.zero.ack(lost.id)
    blank = team.ada.report("A precious text.")
    team.ada.report("Sound.")
    spoil(own, (b'"size":17', b'"size":18'), (b"precious", b"precioux"))
    team.json("up")
    assert team.refusal("replay")["code"] == team.refusal("send", "zero", "More.")["code"] == "log_damaged"
    assert "--give-up" in own.run("mend").stdout and team.refusal("status")["code"] == "log_damaged"

    assert mend(own, "--give-up")[0] == 0
    [record] = [json.loads(line) for line in team.run("--json", "log", "--type", "log.mended").stdout.splitlines()]
    assert (record["events_lost"], record["texts_lost"]) == ([[lost.seq, lost.seq + 1]], [[blank.seq] * 2])
    assert texts(team) == ["[This text was lost to damage.]", "Sound."]
    assert team.json("why", str(lost.seq))[0]["body"] == "Its event is hit."
    assert "lost 2 events" in team.json("release")["teams"][0]["reason"]
    assert team.json("replay")["matched"]


def test_a_ruined_archive_file_and_a_deleted_log_are_mended(own, new_team, tmp_path):
    team, ops, file = new_team(own), new_team(own), str(tmp_path / "b.zip")
    team.ada.report("Archived.")
    ops.ada.report("Deleted.")
    team.json("archive", "--keep", "1")
    own.json("backup", file)
    team.ada.report("Newer.")
    [sealed] = Path(own.home.file("archive")).rglob("*.gz")
    sealed.unlink()
    own.redis().delete(f"sisobus:{{{ops.name}}}:log")

    status, found = mend(own, file)
    assert (status, [one["held"] for one in found["damaged"]]) == (0, [False, True])
    assert (texts(team), texts(ops)) == (["Archived.", "Newer."], ["Deleted."])

    sealed.unlink()
    Path(file).unlink()
    assert mend(own)[0] == 1 and mend(own, "--give-up")[0] == 0
    assert "Newer." in texts(team) and team.json("replay")["matched"]


def test_a_mend_that_loses_the_record_of_an_erasure_says_that_the_secret_is_back(own, new_team, tmp_path):
    team, file = new_team(own), str(tmp_path / "b.zip")
    leaked = team.ada.report(SECRET)
    own.json("backup", file)
    team.json("erase", leaked.id)
    team.json("archive")
    next(Path(own.home.file("archive")).rglob("*.gz")).unlink()
    for words in ((), ("--give-up",)):
        assert "Erase it again" in own.run("mend", file, *words).stdout
    team.json("erase", leaked.id)
    assert SECRET not in team.run("log").stdout and team.json("replay")["matched"]


def test_a_backup_of_another_history_mends_nothing(own, new_team, tmp_path):
    team, (early, late) = new_team(own), (str(tmp_path / name) for name in ("early", "late"))
    own.json("backup", early)
    team.operator.send_many([("zero", "In the lost history.")] * 9)
    own.json("backup", late)
    own.json("down")
    Path(own.home.file("redis")).rename(tmp_path / "lost")
    own.json("restore", early)
    hit, _ = (team.operator.send("zero", text) for text in ("Hit.", "After."))
    own.redis().xdel(f"sisobus:{{{team.name}}}:log", f"{hit.seq}-0")
    status, found = mend(own, late)
    assert (status, found["damaged"][0]["recovered"]) == (1, [])


def test_an_event_from_a_newer_release_stops_its_team_and_is_never_given_up(own, new_team):
    team, ops = new_team(own), new_team(own)
    seq = team.seq() + 1
    event = json.dumps({"type": "team.flew", "seq": seq, "v": 1, "commit": "ab"}).encode()
    entry = {"event": event, "body": "", "crc": f"{crc32(event):08x} 00000000"}
    own.redis().xadd(f"sisobus:{{{team.name}}}:log", entry, f"{seq}-0")
    with pytest.raises(Damaged, match="Upgrade"):
        team.operator.send("zero", "More.")
    status, found = mend(own, "--give-up")
    assert status == 1 and "Upgrade" in found["damaged"][0]["problem"]
    ops.ada.report("We go on.")


def test_a_hub_that_cannot_start_is_mended_without_it(own, new_team, tmp_path):
    team, file = new_team(own), str(tmp_path / "b.zip")
    own.json("backup", file)
    team.ada.report("Middle.")
    team.ada.report("Later.")
    spoil(own, (b"$7\r\nMiddle.", b"$9\r\nMiddle."), (b"team.registered", b"team.registerex"))
    error = own.refusal("up")
    assert error["code"] == "aof_damaged" and "`sisobus mend`" in error["message"]

    status, found = mend(own)
    assert (status, found["salvaged"]["reframed"], found["damaged"][0]["log"]) == (1, 1, "_system")
    assert mend(own, file)[0] == 0
    own.json("up")
    until(lambda: texts(team) == ["Middle.", "Later."])
    team.ada.report("The same token works.")
