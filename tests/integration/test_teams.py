import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from sisobus import Refused
from tests.support.installation import StandIn
from tests.support.waiting import until


def at_once(calls):
    def attempt(call):
        try:
            return call()
        except Refused as refusal:
            return refusal.code

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(attempt, calls))


def test_a_new_team_gets_its_files_and_is_found_from_their_folder(team, tmp_path):
    site, slug, folder = team.site, f"{team.name}-b", tmp_path / "companion"
    assert site.refusal("team", "new", slug, "--into", folder, "--template", "audt")["code"] == "unknown_template"
    assert not folder.exists() and slug not in [one.team for one in team.operator.list_teams()]
    site.json("team", "new", slug, "--into", folder)
    (folder / "deep").mkdir()
    (folder / "CHARTER.md").write_bytes("\ufeffWe sell hats.\r\n".encode())
    with (folder / "team.yaml").open("a") as file:
        file.write("project: Hats\r\n")
    here = {"cwd": folder / "deep"}
    assert site.json("team", "apply", **here)["changed"] == ["project", "charter"]
    sections = site.json("orient", **here)["sections"]
    assert (sections["Charter"], "Project: Hats." in sections["You"]) == ("We sell hats.\n", True)
    assert site.json("digest", **here)[-1]["text"] == "The manifest changed: project, charter"
    assert team.refusal("team", "apply", folder / "team.yaml")["code"] == "other_team"


def test_of_twenty_claims_at_once_one_wins(team):
    id = team.json("task", "add", "Only one")["id"]
    agents = [team.site.client(token=team.operator.add_agent(f"a{nth}").token) for nth in range(20)]
    results = at_once([lambda agent=agent: agent.claim_task(id).status for agent in agents])
    assert sorted(results) == ["in_progress", *["task_already_claimed"] * 19]
    assert team.json("task", "done", id)["status"] == team.json("task", "list")[0]["status"] == "completed"


def test_scenarios_13_15_and_16_with_programs_in_panes(team, tmp_path):
    agent = StandIn(tmp_path / "heard.jsonl")
    model = {"harness": "command", "args": agent.command}
    team.apply(json.dumps({"models": {"m": model}, "reasoning_model": "m", "limits": {"agents": 3}}))
    owners = {"ada": team.ada, "zero": team.zero}
    results = at_once([lambda n=n, who=who: owners[who].spawn(f"{who}{n}").name for who in owners for n in range(5)])
    assert results.count("too_many_agents") == 7
    assert {event["code"] for event in team.operator.log(type="command.refused")} == {"too_many_agents"}
    team.operator.close_agent(next(name for name in results if name != "too_many_agents"))

    team.operator.add_task("Build the cart")
    assert team.json("task", "wave", token=team.tokens["zero"])["dispatched"][0]["agent"] == "t1"
    until(lambda: "Task: T1, Build the cart" in agent.texts())
    team.operator.send("t1", "exit now")
    assert "t1 is gone" in team.zero.inbox(wait=30)[0].text and team.operator.task("T1").status == "pending"
    team.operator.ack(team.operator.inbox("t1")[-1].id)
    team.operator.finish_task("T1")
    team.json("replay")
    team.operator.spawn("t1")
    team.operator.send("t1", "Anything new?")
    until(lambda: "Anything new?" in agent.texts())
    assert (agent.texts().count("Task: T1, Build the cart"), len(team.zero.inbox())) == (1, 1)


def test_a_held_action_exits_1_and_is_carried_out_by_its_approval(team):
    asking = (
        "brief",
        "ada",
        "Ship it.",
        "--task",
        team.operator.add_task("Ship").id,
        "--confidence",
        "0.4",
        "--key",
        "k",
    )
    refusals = [team.refusal(*asking, token=team.tokens["zero"]) for _ in range(2)]
    assert refusals[0] == refusals[1] and refusals[0]["code"] == "held" and team.ada.inbox() == []
    assert team.run("status").stdout.split("\n")[2] == "Needs the operator:"
    assert "text: Ship it." in team.json("approve")[0]["text"]
    assert team.json("approve", "A1")["status"] == "approved"
    assert (team.ada.inbox()[0].sender, team.zero.inbox()[0].kind) == ("zero", "verdict")


def test_a_scheduled_brief_comes_by_itself(team):
    soon = (datetime.now(UTC) + timedelta(seconds=3)).isoformat()
    team.operator.brief("ada", "Sweep up.", at=datetime.fromisoformat(soon))
    cron = team.json("brief", "ada", "Each year.", "--cron", "0 0 29 2 *")["id"]
    assert team.ada.inbox(wait=30)[0].text.endswith("Sweep up.")
    team.json("schedule", "cancel", cron)
    assert team.json("schedule", "list") == []


def test_the_top_agent_zero_follows_every_team_and_relays_words_unchanged(own, new_team):
    team = new_team(own)
    own.json("team", "new", "top")
    top, words = {"token": own.client("top").agent_token("zero").token}, "Make it  blue,\nnot *red*. "
    said = own.json("intent", "add", words, **top)["id"]
    team.zero.report("The login is live."), team.ada.report("Not for the digest.")
    there = [own.json("intent", "relay", said, team.name, **top) for _ in range(2)]
    [missed] = own.json("intent", "list", "--missed", "--all", **top)
    assert there[0] == there[1] and (missed["id"], missed["text"], missed["by"]) == (there[0]["id"], words, "top/zero")
    assert [(mail.kind, mail.text) for mail in team.zero.inbox()[1:]] == [("intent", words)]
    lines = [change["text"] for change in own.json("digest", "--all", **top) if change["team"] == team.name]
    assert "zero reports: The login is live." in lines and not any("Not for" in line for line in lines)
    own.json("brief", f"{team.name}/zero", "Tell me the costs.", **top)
    team.zero.handoff("Ten dollars.")
    assert "Ten dollars." in own.json("inbox", "--wait", "30", **top)[0]["text"]
    assert own.refusal("brief", f"{team.name}/zero", "Perhaps.", "--confidence", "0.1", **top)["code"] == "held"
    assert (own.client("top").status().state, team.operator.status().state) == ("stopped", "active")
    own.client("top").approve("A1"), team.operator.approve("A1", deny=True)
    until(lambda: any("A1 is denied" in mail["text"] for mail in own.json("inbox", **top)))
    assert team.json("close", "lin", **top)["names"] == ["lin"]
    assert team.refusal("task", "add", "Mine", **top)["code"] == "other_team"
    assert own.refusal("digest", "--all", token=team.tokens["zero"])["code"] == "not_allowed"

    # With the hub down, the hook lets the agent work on, but for what is for humans only.
    own.json("down")
    env = {"SISOBUS_HUMAN_ONLY": "npm publish\ngit push"}
    for command, denied in (("make", False), ("git push", True)):
        use = json.dumps({"tool_name": "Bash", "tool_input": {"command": command}}).encode()
        done = own.run("hook", stdin=use, token=team.tokens["ada"], env=env)
        assert (done.returncode, '"deny"' in done.stdout) == (0, denied)


def test_issues_come_in_through_gh(team, tmp_path):
    """`gh` is a stand-in here, which prints what the real one does for these fields."""
    issue = {
        "number": 7,
        "url": "https://example.com/7",
        "title": "It\tbreaks",
        "body": "",
        "labels": [{"name": "Bug"}],
    }
    (tmp_path / "gh").write_text(
        f"#!{sys.executable}\nimport sys\nassert '--repo=a/b' in sys.argv\nprint({json.dumps([issue])!r})"
    )
    (tmp_path / "gh").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{team.site.env['PATH']}"}
    team.operator.add_template("hotfix")
    [task] = team.json("task", "import", "a/b", env=env)
    assert (task["title"], task["assignee"], task["issue"]) == ("It breaks", "integrator", issue["url"])
    assert team.refusal("task", "import", "c/d", env=env)["code"] == "gh_failed"


def test_upgrade_shows_what_changed_in_a_linked_kit(team, tmp_path):
    def commit(message):
        script = f"git add . && git -c user.name=T -c user.email=t@example.com commit -qm '{message}'"
        subprocess.run(script, shell=True, cwd=tmp_path / "kit", check=True)

    team.json("kit", "new", tmp_path / "kit")
    commit("Begin")
    team.apply(f"kit: {tmp_path}/kit")
    team.json("team", "upgrade")
    (tmp_path / "kit/personas/auditor.md").write_text("---\nmay: [edit]\n---\nMend what you find.\n")
    commit("Let auditors mend")
    shown = team.json("team", "upgrade", "--check")
    assert shown["changed"] == ["personas/auditor.md"] and shown["commits"][0].endswith("Let auditors mend")
    assert "+Mend what you find." in team.json("team", "upgrade")["diff"]
    assert (team.operator.setup().manifest.personas["auditor"].may, team.json("team", "upgrade")["changed"]) == (
        ("edit",),
        [],
    )
