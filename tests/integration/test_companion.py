"""Export and import through the hub. Agents are clients, or a stand-in for Claude Code; Plane is a stand-in too."""

import json
import os
import re
import stat
import subprocess
import sys
from datetime import UTC
from pathlib import Path

import pytest

from sisobus.companion import conversations
from sisobus.companion.export import Export
from sisobus.companion.importing import import_folder
from sisobus.domain.companion.commands import BATCH, ShowUpkeep
from sisobus.domain.plane.commands import PickIntents
from sisobus.operations.checks.companion import check
from tests.support import fake_secrets
from tests.support.companion import run_git, snapshot
from tests.support.lookalike import TRANSCRIPT, Lookalike
from tests.support.plane_stand_in import PlaneStandIn
from tests.support.tools import ROOT
from tests.support.transcripts import lines, reply, typed
from tests.support.waiting import until

HOSTILE = "Say \x1b]0;x\x07 hi\r\n---\n# Forged\n```\n<script>a</script> ![](http://a/b) \\u001b | 한\n\n"


def work(team, step=lambda: None):
    """Intents in each standing, and a brief that is handed off twice. `step` is called after each change."""
    bus, said = team.operator, (HOSTILE, "Add a cart, and fix the login.", "Ship it now.", "Paint it red.", "continue")
    ids = [bus.add_intent(text).id for text in (*said, "paste " * 30_000)]
    for change in (
        lambda: bus.add_task("Cart", intent=ids[1], passage="Add a cart", tracker="LABS-13"),
        lambda: bus.add_task(HOSTILE.partition("\r")[0], HOSTILE, after=["T1"], intent=ids[2]),
        lambda: bus.dismiss_intents(HOSTILE, [ids[3]]),
        lambda: team.zero.brief("ada", HOSTILE, task="T1"),
        lambda: team.ada.handoff(HOSTILE, "Tests pass.", "Nothing."),
        lambda: team.zero.reject("ada", HOSTILE),
        lambda: team.ada.handoff("Done.", "Tests pass.", "Nothing."),
        lambda: team.zero.accept("ada", keep=True),
        lambda: team.zero.report(HOSTILE),
    ):
        change()
        step()
    return ids


def ledger(team):
    every = team.operator.list_intents() + team.operator.list_intents(set_aside=True)
    return [(one.at, one.text, one.size, one.status, one.uncovered, one.kind, one.source) for one in every]


def export(team, folder):
    return Export(team.operator, str(folder)).run(commit=False)


def keep_env(team, text):
    (path := Path(team.site.home.team_env(team.name))).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o600)


def test_the_same_state_gives_the_same_private_files_however_they_came_about(team, tmp_path):
    kept = Export(team.operator, str(tmp_path / "kept"))
    ids = work(team, lambda: (kept.run(False), export(team, tmp_path / "resumed")))
    team.ada.send("zero", "Ordinary mail is no part of it.")
    team.json("replay")
    seq = team.seq()
    team.json("export", tmp_path / "cold", env={"TZ": "Asia/Seoul", "LC_ALL": "C"})
    files = snapshot(tmp_path / "cold")
    assert files == snapshot(tmp_path / "kept") == snapshot(tmp_path / "resumed") and team.seq() == seq
    assert {"team.yaml", "DIGEST.md", "LOG.md", "state.json", "AGENTS.md", "briefs/AGENTS.md"} < files.keys()
    flat = json.loads(files["intent/intents.json"])
    assert [one["id"] for one in flat] == ids and flat[0]["text"] == HOSTILE
    assert all(re.fullmatch(rf"intent/\d{{8}}-\d{{4}}-{one['id']}\.md", one["file"]) for one in flat)
    assert [task["status"] for task in json.loads(files["state.json"])["tasks"]] == ["completed", "pending"]
    for name, content in files.items():
        assert b"sisobus:private" in content[:100] and not re.search(b"[\x00-\x08\x0b-\x1f]", content), name
        for link in re.findall(r"\]\(([\w./-]+)\)", content.decode()):
            assert (tmp_path / "cold" / name).parent.joinpath(link).exists()
    for name in ("DIGEST.md", "LOG.md", "intent/INDEX.md", "briefs/INDEX.md", "handoffs/INDEX.md", flat[1]["file"]):
        assert b"LABS-13" in files[name], name
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "cold", *(tmp_path / "cold").rglob("*"))}
    assert modes == {0o600, 0o700}


def test_keys_from_plane_show_as_soon_as_they_come(team, tmp_path):
    kept, bus = Export(team.operator, str(tmp_path)), team.operator
    ids = [bus.add_intent(text).id for text in ("Add a cart.", "Fix the login.", "Paint it red.")]
    bus.add_task("Cart", intent=ids[0])
    bus.brief("ada", "Go.", task="T1")
    with PlaneStandIn() as plane:
        keep_env(team, f"PLANE_API_KEY={plane.token}\n")
        kept.run(commit=False)
        team.apply(f"tracker: {{url: '{plane.url}', workspace: acme, project: LABS}}")
        until(lambda: bus.task("T1").plane)
        kept.run(commit=False)
        assert bus.call(PickIntents(ids[1:2], wait=30))[0].plane == "LABS-2"
        kept.run(commit=False)
        team.apply("{}")
    assert [one["plane"] for one in json.loads((tmp_path / "intent/intents.json").read_text())] == [
        "LABS-1",
        "LABS-2",
        None,
    ]
    assert all("LABS-1" in (tmp_path / name).read_text() for name in ("state.json", "briefs/INDEX.md"))


def test_a_round_trip_keeps_the_ledger_and_wakes_nobody(team, new_team, tmp_path):
    work(team)
    export(team, tmp_path / "a")
    second, third = new_team(team.site), new_team(team.site)
    before = second.seq()
    done = second.json("import", tmp_path / "a", "--key", "k")
    assert (done["intents"], done["briefs"], done["handoffs"]) == (6, 1, 2)
    # Its task is not imported, so unfinished work must not pass for covered.
    expected = [(*row[:3], "missed", *row[4:]) if row[1] == "Ship it now." else row for row in ledger(team)]
    assert ledger(second) == expected != ledger(team)
    assert {entry["type"].partition(".")[0] for entry in second.operator.log(before)} == {"intent", "paper"}
    assert second.json("import", tmp_path / "a", "--key", "k") == done
    assert second.refusal("export", tmp_path / "a")["code"] == "other_team"
    export(second, tmp_path / "b")
    import_folder(third.operator, tmp_path / "b", UTC)
    export(third, tmp_path / "c")
    assert ledger(third) == expected
    for one, folder in ((team, "a"), (team, "c"), (second, "a"), (third, "a")):
        seq = one.seq()
        assert (import_folder(one.operator, tmp_path / folder, UTC).unchanged, one.seq()) == (9, seq)

    def papers(folder):
        paths = sorted((tmp_path / folder).glob("[bh]*/2*.md"), key=lambda path: int(path.name.split("-")[2][1:]))
        return [
            (re.findall("^(?:at|from|to|plane|outcome): .*", text := path.read_text(), re.M), text.split("`text", 1)[1])
            for path in paths
        ]

    assert papers("c") == papers("a") and len(papers("a")) == 3
    cart = json.loads((tmp_path / "c/intent/intents.json").read_text())[1]
    assert cart["plane"] == "LABS-13" and (tmp_path / "c" / cart["file"]).read_text().count("](../") == 3


def test_no_secret_reaches_any_file_even_one_that_is_named_later(team, tmp_path):
    samples, own = fake_secrets.samples(6), "zq81-Kk20-plum-7731"
    text = "\n".join(
        [*[sample.line.format(sample.secret) if "{}" in sample.line else sample.line for sample in samples], own]
    )
    token = next(sample.secret for sample in samples if sample.kind == "github-classic")
    (tmp_path / "CHARTER.md").write_text(text)
    (tmp_path / "team.yaml").write_text(f"charter: CHARTER.md\ndomains: {{shop: {{about: use {token} or {own}}}}}")
    team.json("team", "apply", tmp_path / "team.yaml")
    (tmp_path / "old.jsonl").write_bytes(lines(typed(text)))
    team.json("history", "import", tmp_path / "old.jsonl")
    (zero := Lookalike(team, tmp_path)).write(lines(typed(text), reply()))
    (subagents := zero.home / TRANSCRIPT.with_suffix("") / "subagents").mkdir(parents=True)
    (subagents / "agent-a.jsonl").write_bytes(lines(reply() | {"said": text}))
    team.operator.add_task(f"{'x ' * 50}{token} {own}", text)
    team.operator.brief("ada", text, task="T1")
    team.ada.handoff(text, text, text)
    team.operator.reject("ada", text)
    team.operator.block_task("T1", text)
    team.json("export", out := tmp_path / "out")
    team.json("close", "--all")
    assert own.encode() in (out / "conversations/agents/zero/s1.jsonl").read_bytes()
    (zero.home / TRANSCRIPT).unlink()
    keep_env(team, f"DEPLOY_KEY={own}\n")
    export(team, out)
    files = snapshot(out)
    assert sum(b"[redacted " in content for name, content in files.items() if name.endswith(".jsonl")) == 3
    for name, content in files.items():
        starts = [secret.strip().split("\n")[-2 if "\n" in secret.strip() else 0] for _, secret, _ in samples]
        assert not [one for one in (*starts, own, token[:12]) if one.encode() in content], name


def test_a_conversation_that_has_shrunk_leaves_no_part_behind(team, tmp_path, monkeypatch):
    monkeypatch.setattr(conversations, "PART_BYTES", 100)
    (zero := Lookalike(team, tmp_path)).write(lines(typed("Add a cart."), reply(), reply()))
    team.json("export", tmp_path / "first", "--no-commit")
    team.json("close", "--all")
    (transcript := zero.home / TRANSCRIPT).write_bytes(lines(reply() | {"said": "a"}, reply(), reply()))
    export(team, out := tmp_path / "out")
    assert len(os.listdir(parts := out / "conversations/agents/zero")) == 3
    transcript.write_bytes(lines(reply()))
    export(team, out)
    assert os.listdir(parts) == ["s1.jsonl"]


def test_a_folder_kept_by_hand_comes_in_and_its_bad_files_are_named(team, tmp_path):
    token = next(sample.secret for sample in fake_secrets.samples(7) if sample.kind == "github-classic")
    for name, content in {
        "intent/20260131-0930-a1.md": "\ufeffAdd a cart.\r\nSoon.\r\n",
        "intent/20260131-0931-b2.md": f"---\nplane: LABS-7\npassword: Wint3r!x91\n---\nPush with {token} please.",
        "intent/2026-02-01 한 (copy).MD": "---\nstatus: dropped\nreason: Too dear.\n---\nBuy a boat.",
        "intent/undated.txt": "yes",
        "intent/INDEX.md": "Not an intent.",
        "intent/empty.md": "\n",
        "intent/shot.png": "",
        "Briefs/20260131-1000-cart.md": f"---\nintent: a1\nto: ada\n---\nBuild it with {token} today.",
        "handoffs/2026/20260131-1200-cart.md": "---\nfrom: <b>ada</b>\n---\nBuilt.",
    }.items():
        (path := tmp_path / ".agents" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())
    (tmp_path / ".agents/intent/latin.md").write_bytes(b"caf\xe9 now")
    (tmp_path / ".agents/intent/link.md").symlink_to(ROOT / "README.md")
    assert team.refusal("import", tmp_path, token=team.tokens["zero"])["code"] == "not_allowed"
    ran = team.run("--json", "import", tmp_path)
    done = json.loads(ran.stdout)
    assert (ran.returncode, list(done["bad_files"])) == (1, ["intent/empty.md", "intent/latin.md", "intent/link.md"])
    assert (done["undated"], done["skipped_files"]) == (["intent/undated.txt"], ["intent/shot.png"])
    assert [(one.text, one.status) for one in team.operator.list_intents()] == [
        ("Add a cart.\nSoon.", "covered"),
        ("Push with [redacted github-pat] please.", "missed"),
        ("Buy a boat.", "dismissed"),
        ("yes", "chatter"),
    ]
    log = team.run("--json", "log").stdout
    assert token not in log and "Wint3r" not in log and '"plane":"LABS-7"' in log
    (tmp_path / ".agents/intent/latin.md").write_text("café now")
    assert export(team, tmp_path / ".agents").left_alone == ["intent/INDEX.md"]
    assert "| &lt;b>ada&lt;/b> |" in (tmp_path / ".agents/handoffs/INDEX.md").read_text()
    again = json.loads(team.run("--json", "import", tmp_path).stdout)
    assert (again["intents"], again["briefs"], again["unchanged"]) == (1, 0, 6)


def test_a_brief_covers_the_intents_that_it_cites_and_none_by_a_guess(team, tmp_path):
    (tmp_path / "intent").mkdir(), (tmp_path / "briefs").mkdir()
    for day, name in enumerate(["cart.md", "cart.md", "login.txt", "Tax.md", "a.md", "b.md", "c, d.md", "e.md"], 1):
        (tmp_path / f"intent/2026010{day}-{name}").write_text(f"Do job number {day}.")
    cites = {"either": "cart", "path": "../intent/20260103-login.txt", "wiki": "[[tax]]", "list": "\n- a\n- b"}
    for name, cited in (cites | {"comma": "c, d", "gone": "[e, f]"}).items():
        (tmp_path / f"briefs/{name}.md").write_text(f"---\nintent: {cited}\n---\nBuild it.")
    done = json.loads(team.run("--json", "import", tmp_path).stdout)
    assert (done["briefs"], done["unlinked"], list(done["bad_files"])) == (5, ["briefs/gone.md"], ["briefs/either.md"])
    assert "intent/20260101-cart.md, intent/20260102-cart.md" in done["bad_files"]["briefs/either.md"]
    assert [one.status for one in team.operator.list_intents()] == ["missed"] * 2 + ["covered"] * 6


@pytest.mark.skipif(sys.platform == "darwin", reason="Its file systems take only UTF-8 names")
def test_a_name_that_is_not_utf_8_is_reported_in_json(team, tmp_path):
    (odd := tmp_path / "caf\udce9").mkdir()
    assert team.json("export", tmp_path / "notes", "--link", odd)["link"].endswith("caf\udce9/.agents")
    (tmp_path / "notes/intent/caf\udce9.md").write_bytes(b"caf\xe9")
    done = json.loads(team.run("--json", "import", odd).stdout)
    assert "not UTF-8" in done["bad_files"]["intent/caf\ufffd.md"]


def test_an_import_and_an_export_that_are_killed_end_as_if_they_had_not_been(team, tmp_path):
    def kill_when(begun, *words):
        with team.site.start("--team", team.name, *words) as process:
            while process.poll() is None and not begun():  # A pause would let it finish.
                pass
            process.kill()

    (tmp_path / "intent").mkdir()
    for number in range(count := 2 * BATCH):
        (tmp_path / f"intent/20260131-0930-{number}.md").write_text(f"Request {number}.")
    seq, out = team.seq(), tmp_path / "out"
    kill_when(lambda: team.seq() > seq, "import", tmp_path)
    assert team.json("import", tmp_path)["unchanged"] and team.operator.status().missed_intents == count
    kill_when((out / "LOG.md").exists, "export", out)
    team.operator.dismiss_intents("Later.", every=True)
    assert export(team, out).left_alone == []
    export(team, tmp_path / "whole")
    assert snapshot(out) == snapshot(tmp_path / "whole")


def test_the_worker_keeps_a_repo_current_and_doctor_says_what_stops_it(team, tmp_path):
    def commits():
        until(lambda: team.operator.call(ShowUpkeep()).current)
        return int(run_git(repo, "rev-list", "--count", "HEAD"))

    def doctor():
        [found] = check(team.operator, team.operator.setup().manifest)
        return found

    team.apply(f"companion: {{folder: {(repo := tmp_path / 'repo')}}}")
    assert commits() == 1 and doctor().status == "ok"
    (repo / "LOG.md").write_text("Mine.")
    for number in range(30):
        team.operator.add_intent(f"Request {number}.")
    made, seq = commits(), team.seq()
    assert 1 < made < 10 and len(json.loads(run_git(repo, "show", "HEAD:intent/intents.json"))) == 30
    assert run_git(repo, "status", "-s") == " M LOG.md\n" and (doctor().status, "LOG.md" in doctor().detail) == (
        "warn",
        True,
    )
    team.json("replay")
    assert (team.json("export")["changed"], commits(), team.seq()) == (0, made, seq)
    run_git(repo, "checkout", "-q", "--detach")
    team.operator.add_intent("The bus goes on.")
    assert "on no branch" in until(lambda: doctor().status == "fail" and doctor()).detail
    team.apply("{}")


def test_a_link_clobbers_nothing_and_is_not_committed_with_the_code(team, tmp_path):
    for name in ("code", "taken/.agents"):
        (tmp_path / name).mkdir(parents=True)
    run_git(code := tmp_path / "code", "init", "-q")
    assert team.refusal("export", tmp_path / "out", "--link", tmp_path / "taken")["code"] == "link_taken"
    assert not (tmp_path / "out").exists()
    team.json("export", code / "notes", "--link", code)
    Export(team.operator, str(code / "notes")).run(commit=False, link_into=str(code))
    assert (code / ".agents/AGENTS.md").exists() and not run_git(code, "status", "-s")
    assert (code / ".git/info/exclude").read_text().count("/.agents\n") == 1
    team.apply(f"repositories: {{shop: {{path: {code}}}}}")
    assert team.refusal("export", code)["code"] == "code_repository"
    export(team, code / "docs/team")
    assert not run_git(code, "status", "-s")
    assert team.refusal("export", tmp_path / "out", token=team.tokens["ada"])["code"] == "not_allowed"


def test_the_exported_manifest_applies_and_means_the_same(team, tmp_path):
    manifest = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/manifest.md").read_text(), re.DOTALL)[1]
    (tmp_path / "team.yaml").write_text(manifest.replace("~/code/shop", "."))
    (tmp_path / "ways.md").write_text("Measure twice.")
    team.json("team", "apply", tmp_path / "team.yaml")
    export(team, out := tmp_path / "out")
    team.json("team", "apply", out / "team.yaml")
    assert list(team.operator.log(type="team.configured"))[-1]["changed"] == ["source", "operating_model"]
    assert export(team, out).changed == 2  # The log and the digest tell of it.


def test_the_manuals_session_runs_as_written(team, tmp_path):
    session = re.search(r"```sh companion\n(.*?)```", (ROOT / "docs/companion.md").read_text(), re.DOTALL)[1]
    env = team.site.env | {"SISOBUS_TEAM": team.name}
    printed = subprocess.check_output(["sh", "-ec", session], env=env, cwd=tmp_path, text=True)
    assert "Committed as" in printed and "Imported 1 intents" in printed
