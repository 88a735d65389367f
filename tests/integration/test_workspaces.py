"""Real git: from a task's worktree through the gate to the landing, and what clean-up leaves alone."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from sisobus import Refused
from tests.support.waiting import running, until


def git(folder, *words, **env):
    who = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    return subprocess.check_output(["git", "-C", folder, *who, *words], text=True, env=os.environ | env).strip()


def commit(folder, name, text="Some words."):
    Path(folder, name).write_text(text)
    git(folder, "add", name)
    git(folder, "commit", "-qm", f"Write {name}")


@pytest.fixture
def shop(tmp_path):
    (folder := tmp_path / "the shop").mkdir()
    git(folder, "init", "-qb", "main")
    commit(folder, "README")
    return folder


def begin(team, shop, settings="", **brief):
    team.apply(f"repositories: {{shop: {{path: '{shop}', {settings}}}}}")
    team.operator.brief("ada", "Build it.", task=team.operator.add_task("Cart", repository="shop").id, **brief)
    return Path(until(lambda: [one.path for one in team.operator.list_workspaces() if one.state == "ready"])[0])


def hand_off(client):
    client.handoff("Built.", "I ran it.", "Nothing.")


def test_work_is_checked_gated_with_the_base_merged_in_landed_and_cleaned_up(team, shop):
    folder = begin(team, shop, "gate: 'touch litter; cat cart news && ! sisobus status'", files=["cart", "junk"])
    assert folder.parts[-2:] == ("workspaces", "T1")
    commit(folder, "stray")
    hand_off(team.ada)
    zero = {"token": team.tokens["zero"]}
    assert "stray is outside the FILES" in team.refusal("accept", "ada", **zero)["message"]
    git(folder, "commit", "-qm", "Late", "--amend", GIT_COMMITTER_DATE="2099-01-01T00:00:00")
    assert "committed after the handoff" in team.refusal("accept", "ada", **zero)["message"]
    git(folder, "reset", "-q", "--hard", "main")
    (folder / "cart").write_text("A cart.")
    assert "uncommitted changes: cart" in team.refusal("accept", "T1", **zero)["message"]
    assert "news: No such file" in team.refusal("accept", "T1", "--commit", **zero)["message"]
    team.json("reject", "ada", "The gate fails.", **zero)
    assert "news: No such file" in team.ada.inbox()[-1].text and not (shop / "cart").exists()

    commit(shop, "news")
    hand_off(team.ada)
    accepted = team.json("accept", "ada", "--key", "once", **zero)
    assert accepted == team.json("accept", "ada", "--key", "once", **zero)
    assert (accepted["commit"], (shop / "cart").read_text()) == (git(shop, "rev-parse", "main"), "A cart.")
    gates = [(event["passed"], event["branch"]) for event in team.operator.log(type="workspace.gate_ran")]
    assert gates == [(False, accepted["branch"]), (True, accepted["branch"])]
    until(lambda: not team.operator.list_workspaces())
    assert (folder.exists(), git(shop, "branch", "--format=%(refname:short)")) == (False, "main")
    assert git(shop, "ls-files").split() == ["README", "cart", "news"]
    assert len(list(folder.parent.glob("T1.left/*/litter"))) == 2


def test_a_conflict_lands_nothing_and_clean_up_keeps_unmerged_and_uncommitted_work(team, shop):
    folder = begin(team, shop)
    commit(folder, "README", "Ours."), commit(shop, "README", "Theirs.")
    hand_off(team.ada)
    with pytest.raises(Refused, match="conflicts with main"):
        team.zero.accept("ada")
    assert git(folder, "status", "--porcelain") == ""
    with pytest.raises(subprocess.CalledProcessError):
        git(folder, "merge", "main")
    assert "merge is unfinished in README" in team.refusal("accept", "ada", "--commit")["message"]
    git(folder, "merge", "--abort")
    team.operator.drop_task("T1", "Not wanted.")

    def kept_for(reason):
        until(lambda: reason in team.operator.list_workspaces()[0].note)
        assert "workspace list" in " ".join(map(str, team.operator.status().needs_operator))

    kept_for("commits that are not in main")
    git(folder, "reset", "-q", "--hard", "main")
    (folder / "notes").write_text("Mine.")
    team.json("workspace", "clean")
    kept_for("uncommitted changes: notes")
    (folder / "notes").unlink()
    team.json("workspace", "clean")
    until(lambda: not folder.exists())


def test_a_repositorys_own_scripts_run_once_though_everything_is_killed_during_the_gate(
    battered, new_team, shop, tmp_path
):
    team = new_team(battered)
    scripts = f"""
        worktree: 'git worktree add -qb "$SISOBUS_BRANCH" "$SISOBUS_WORKSPACE" && echo made >>{tmp_path}/ran',
        gate: 'echo gate >>{tmp_path}/ran; until [ -e {tmp_path}/go ]; do sleep 0.1; done',
        land: 'git -C "$SISOBUS_REPOSITORY" merge --squash $SISOBUS_COMMIT && echo $SISOBUS_TASK >>{tmp_path}/ran'"""
    commit(folder := begin(team, shop, scripts), "cart")
    hand_off(team.ada)
    assert team.zero.accept("ada", wait=0).landing
    until(lambda: "gate" in (tmp_path / "ran").read_text())
    battered.kill()
    (tmp_path / "go").touch()
    assert team.zero.inbox(wait=30)[0].text.startswith("T1 has landed")
    assert (tmp_path / "ran").read_text().split() == ["made", "gate", "T1"]
    until(lambda: not folder.exists())
    assert "sisobus/" in git(shop, "branch")  # A squash leaves it unmerged, so it stays.


def test_a_workspace_that_cannot_be_made_fails_its_task_with_the_cause(team, tmp_path):
    team.apply(f"repositories: {{shop: {{path: {tmp_path}}}}}")
    team.ada.claim_task(team.operator.add_task("Cart", repository="shop").id)
    assert "not a git repository" in team.zero.inbox(wait=30)[0].text
    assert team.operator.task("T1").status == "failed"


def test_work_that_is_pushed_is_there_for_the_next_task_even_if_its_folder_was_deleted(team, shop, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", shop, "origin")
    git(shop, "remote", "add", "origin", tmp_path / "origin")
    git(shop, "fetch", "-q", "origin")
    commit(shop, "unpushed")
    for name in ("cart", "till"):
        commit(folder := begin(team, shop, "land: 'git push origin HEAD:main'"), name)
        assert (folder / "cart").exists()
        shutil.rmtree(folder)
        hand_off(team.ada)
        team.zero.accept("ada", keep=True)
        until(lambda: not team.operator.list_workspaces())
    assert git(tmp_path / "origin", "ls-tree", "--name-only", "main").split() == ["README", "cart", "till"]


def test_nothing_lands_over_an_ignored_file_or_past_a_gate_that_changes_files_and_a_gate_can_be_called_off(team, shop):
    commit(folder := begin(team, shop, "gate: 'echo fixed >.env'"), ".env")
    (shop / ".git/info/exclude").write_text(".env")
    (shop / ".env").write_text("My secrets.")
    hand_off(team.ada)
    assert "The gate changed .env" in team.refusal("accept", "ada")["message"]
    assert "would be overwritten" in team.refusal("accept", "ada", "--commit")["message"]
    assert (shop / ".env").read_text() == "My secrets."

    team.apply(f"repositories: {{shop: {{path: '{shop}', gate: 'echo $$ >pid.new; mv pid.new pid; sleep 600'}}}}")
    team.zero.accept("ada", wait=0)
    until((folder / "pid").exists)
    shell = int((folder / "pid").read_text())
    team.zero.reject("ada", "It hangs.")
    until(lambda: team.operator.list_workspaces()[0].state == "ready")
    assert not running(shell) and git(folder, "status", "--porcelain") == ""
