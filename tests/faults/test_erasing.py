"""`archive` and `erase` through the CLI, on installations of their own, since both rewrite Redis's files."""

import json
import os
import shutil
from pathlib import Path

from tests.support import traces
from tests.support.waiting import until

SECRET = "zq81hunter2xk44"
ERASED = "[erased by the operator]"


def log_of(team):
    return [json.loads(line) for line in team.run("--json", "log").stdout.splitlines()]


def aof_bytes(site):
    return sum(path.stat().st_size for path in Path(site.home.file("redis", "appendonlydir")).iterdir())


def test_old_events_leave_by_themselves_and_every_command_reads_them(own, new_team):
    own.env["SISOBUS_ARCHIVE_KEEP"] = "200"
    own.json("up")
    team = new_team(own)
    first = team.ada.send("zero", "The heron stands still.", key="heron")
    then = team.json("state")
    team.ada.send_many([("zero", f"Filler {number}") for number in range(1500)])
    until(lambda: own.redis().xlen(f"sisobus:{{{team.name}}}:log") < 300)
    before = aof_bytes(own)
    assert team.json("archive")[0]["in_redis"] == 1 and aof_bytes(own) < before / 2
    own.kill()
    shutil.rmtree(own.home.file("derived"))
    assert team.json("state", "--at", str(first.seq)) == then
    assert team.zero.inbox(limit=1)[0].text == team.json("why", first.id)[0]["body"] == "The heron stands still."
    assert team.ada.send("zero", "The heron stands still.", key="heron").id == first.id
    assert first.id in team.run("--json", "search", "heron").stdout
    assert [one["seq"] for one in log_of(team)] == list(range(1, team.seq() + 1))
    assert team.json("replay")["matched"]
    assert team.refusal("archive", token=team.tokens["zero"])["code"] == "not_allowed"
    own.json("backup", str(own.folder / "backup"))
    next(Path(own.home.file("archive")).glob("*/000000000001-*")).unlink()
    assert "is missing" in team.run("doctor").stdout
    assert team.refusal("replay")["code"] == "archive_damaged"
    own.json("mend", str(own.folder / "backup"))
    assert team.json("replay")["matched"]


def test_a_restored_installation_archives_again_beside_the_original(own, new_team, tmp_path):
    own.env["SISOBUS_ARCHIVE"] = str(tmp_path / "shared")
    own.json("up")
    team = new_team(own)
    sent = team.ada.send("zero", f"Use {SECRET} to log in.")
    team.json("archive")
    own.json("backup", str(tmp_path / "backup"))
    with type(own)(tmp_path / "second", SISOBUS_ARCHIVE=own.env["SISOBUS_ARCHIVE"]) as second:
        second.json("restore", str(tmp_path / "backup"))
        assert second.json("archive")[0]["moved"] > sent.seq
        [old] = traces.in_files(SECRET, next((tmp_path / "shared").glob(f"*{log_of(team)[0]['commit']}")))
        assert any(old in note for note in second.json("erase", sent.id)["unreached"])
        assert second.json("replay")["matched"]
    assert team.json("replay")["matched"] and SECRET in team.zero.inbox()[0].text


def test_a_secret_is_erased_from_every_byte_with_all_its_copies(own, new_team, tmp_path):
    team, other, export = new_team(own), new_team(own), tmp_path / "export"
    team.apply(f"companion: {{folder: {export}, commit: false}}")
    own.redis().config_set("slowlog-log-slower-than", 0)
    own.redis().config_set("slowlog-max-len", 100_000)
    text = f'Log in as "bob"\n\nwith {SECRET}, please.'
    task = team.json("task", "add", f"Rotate {SECRET} today")
    team.json("brief", "ada", "Go.", "--task", task["id"])
    team.json("intent", "add", text)
    sent = team.zero.send(f"{other.name}/zero", text)
    team.reaches(sent, "sent")
    team.json("archive")
    team.json("brief", "ada", text, "--at", "2099-01-01T00:00")
    team.zero.send("ada", text)
    team.json("search", SECRET), team.json("render", str(tmp_path / "site"))
    until(lambda: traces.in_files(SECRET, export))
    Path(own.home.file("teams", team.name, "notes.txt")).write_text(text)
    held = traces.in_files(SECRET, own.home.path)
    assert {name.split("/")[0] for name in held} >= {"archive", "derived", "pages", "redis", "teams"}

    assert team.refusal("erase", sent.id, token=team.tokens["zero"])["code"] == "not_allowed"
    planned = team.json("erase", sent.id, "--dry-run")
    assert other.zero.inbox()[0].text == text
    done = team.json("erase", sent.id, "--key", "once")
    assert done["events"] == planned["events"] and done == team.json("erase", sent.id, "--key", "once")
    assert other.zero.inbox()[0].text == team.ada.inbox()[-1].text == ERASED
    assert "notes.txt" in str(done["unreached"]) and "Backups" in str(done["unreached"])
    titled = [one["seq"] for one in log_of(team) if SECRET in json.dumps(one)]
    assert f"team {team.name}: {', '.join(map(str, titled))}. If that part" in str(done["unreached"])

    team.json("erase", str(titled[0]), "--text", "-", "--key", "title", stdin=f"{SECRET}\n".encode())
    assert team.refusal("erase", str(titled[0]), "--key", "title")["code"] == "key_reused"
    assert team.json("task", "list")[0]["title"] == "Rotate [erased]******* today"
    assert traces.in_files(SECRET, own.home.path, export) == [f"teams/{team.name}/notes.txt"]
    assert traces.in_redis(SECRET, own.redis()) == []
    assert sent.id not in team.run("--json", "search", SECRET).stdout
    assert team.json("replay")["matched"] and other.json("replay")["matched"]


def test_at_a_terminal_a_whole_text_is_shown_and_erased_only_after_a_yes(own, new_team):
    team = new_team(own)
    sent = team.ada.send("zero", "The only copy of the plan.")
    for answer, status, text in ((b"\n", 130, "The only copy of the plan."), (b"y\n", 0, ERASED)):
        keyboard, terminal = os.openpty()
        asking = own.start("--team", team.name, "erase", str(sent.seq), stdin=terminal)
        os.write(keyboard, answer)
        shown = asking.communicate()[1].decode()
        assert "The only copy" in shown and f"team {team.name}: {sent.seq}?" in shown
        os.close(keyboard), os.close(terminal)
        assert (asking.returncode, team.zero.inbox()[0].text) == (status, text)


def test_a_secret_in_a_field_leaves_the_state_and_a_standbys_snapshot(own, new_team, tmp_path):
    team = new_team(own)
    agent = team.stand_in("bob", f"--name={SECRET}")
    own.json("down")
    shutil.copytree(own.home.file("derived"), tmp_path / "standby")
    own.json("up")
    assert f"derived/{team.name}/snapshot" in traces.in_files(SECRET, own.home.path)
    seq = next(str(one["seq"]) for one in log_of(team) if one["type"] == "spawn.requested")
    assert team.refusal("erase", seq)["code"] == "nothing_to_erase"
    assert team.refusal("erase", seq, "--text", "bob")["code"] == "secret_too_short"
    assert team.refusal("erase", seq, "--text", "never said at all")["code"] == "not_in_event"
    keyed = team.ada.send("zero", "Hello.", key="key-of-mine-77")
    assert team.refusal("erase", keyed.id, "--text", "key-of-mine-77")["code"] == "cannot_erase"
    assert "bob" in str(team.json("erase", seq, "--text", SECRET)["unreached"])
    assert traces.in_files(SECRET, own.home.path) == traces.in_redis(SECRET, own.redis()) == []
    assert team.json("replay")["matched"]

    own.json("down")
    shutil.rmtree(own.home.file("derived"))
    shutil.copytree(tmp_path / "standby", own.home.file("derived"))
    own.json("up")
    assert team.json("replay")["matched"] and traces.in_files(SECRET, own.home.path) == []
    team.zero.send("bob", "Still there?")
    until(lambda: "Still there?" in agent.texts())


def test_an_external_server_is_archived_only_into_a_named_folder(own, new_team, tmp_path):
    own.json("up")
    url = own.json("info")["redis_url"].replace(".sock", ".sock?db=1")
    with type(own)(tmp_path / "second", SISOBUS_REDIS_URL=url) as second:
        second.json("up")
        team = new_team(second)
        sent = team.ada.send("zero", f"Use {SECRET} to log in.")
        assert "SISOBUS_ARCHIVE=" in team.refusal("archive")["message"]
        for setting in (str(tmp_path / "shared"), "off"):
            second.json("down")
            second.env["SISOBUS_ARCHIVE"] = setting
            second.json("up")
            assert team.run("archive").returncode == (setting == "off")
        assert traces.in_files(SECRET, tmp_path / "shared")
        assert "dumps" in str(team.json("erase", sent.id)["unreached"])
        assert traces.in_files(SECRET, tmp_path / "shared", own.home.path, second.home.path) == []
        assert team.json("replay")["matched"] and team.zero.inbox()[0].text == ERASED


def test_the_next_hub_finishes_an_erasure_and_the_pane_gets_the_marker(own, new_team):
    team = new_team(own)
    sent, store = team.zero.send("ada", f"Use {SECRET} to log in."), own.redis()
    store.config_set("rdb-key-save-delay", 200_000)  # So the rewrite is still under way at the kill.
    asking = own.start("--team", team.name, "erase", sent.id)
    until(lambda: store.info()["aof_rewrite_in_progress"])
    asking.kill()
    asking.communicate()
    own.kill("hub")
    store.config_set("rdb-key-save-delay", 0)
    own.json("up")
    until(lambda: any("was interrupted" in one.text for one in team.operator.inbox()))
    assert traces.in_files(SECRET, own.home.path) == []
    agent = team.stand_in("ada")
    until(lambda: ERASED in agent.texts())
