"""Following cost, and the limits on it. Agents here are stand-ins for Claude Code, on Opus 4.5."""

import json
import random

from tests.support.lookalike import TRANSCRIPT, Lookalike
from tests.support.transcripts import lines, reply
from tests.support.waiting import until


def usage(usd, context=0):
    return json.dumps({"output_tokens": round(usd * 40_000), "cache_read_input_tokens": context})


def member(team, name):
    return next(agent for agent in team.operator.status().agents if agent.name == name)


def test_scenario_17_the_context_limit_asks_for_a_handoff_and_the_budget_stops_the_wake_ups(team, tmp_path):
    ada = Lookalike(team, tmp_path, "ada")
    for context in (60_000, 120_000, 180_000, 240_000):
        ada.set(usage=usage(10, context))
        team.reaches(team.zero.send("ada", "Once more."), "received")
        until(lambda: team.operator.cost() and member(team, "ada").context_tokens == context)  # noqa: B023
        if context == 180_000:
            until(lambda: not member(team, "ada").unread)
    until(lambda: team.state_of("ada") == "parked", what=lambda: team.run("log").stdout)
    assert sum("Hand off now" in text for text in ada.from_the_socket()) == 1
    assert team.refusal("brief", "ada", "More.")["code"] == "context_full"
    kept = team.zero.send("ada", "And again.", urgent=True)
    assert "ada is used up: `sisobus budget raise --agent ada`" in team.run("status").stdout
    assert (team.state_of("ada"), team.operator.message(kept.id).status) == ("parked", "stored")
    assert team.json("budget", "raise", "500", "--agent", "ada")["state"] == "ok"
    team.reaches(kept, "received")


def test_a_busy_agent_is_asked_to_stop_and_is_parked_by_force_if_it_spends_on(team, tmp_path):
    ada = Lookalike(team, tmp_path, "ada")
    ada.be_busy()
    ada.write(lines(reply(output=2_000_000, model="claude-opus-4-5")))
    until(lambda: any("Stop now" in text for text in ada.from_the_socket()))
    assert team.state_of("ada") == "running"
    ada.write(lines(reply(output=200_000, model="claude-opus-4-5")))
    until(lambda: team.state_of("ada") == "parked")
    assert [entry["budget"] for entry in team.operator.log(type="park.began")] == ["agent:ada"]


def test_a_runaway_night_on_an_untouched_manifest_stops_at_the_budget(team, tmp_path):
    assert "$200 a day for the team" in team.site.run("team", "new", f"{team.name}-b").stdout
    agents = [Lookalike(team, tmp_path, name, usage=usage(1)) for name in ("zero", "ada", "bo", "cy", "di")]
    for agent in agents:
        agent.set(runaway=1)
    until(lambda: {agent.state for agent in team.operator.status().agents} == {"parked", "pulling"}, 90)
    status = team.operator.status()
    until(lambda: team.operator.cost().usd == team.json("cost", str(tmp_path))["usd"] >= 200)
    # How far it overshoots depends on the machine's load. The stop itself must come with the request that crossed.
    [reached] = [entry for entry in team.operator.log(type="budget.reached") if entry["scope"] == "day"]
    earlier = [entry for entry in team.operator.log(type="usage.recorded") if entry["seq"] < reached["cause"]]
    assert sum(one["spend"]["nanos"] for entry in earlier for one in entry["charges"]) < 200 * 10**9
    assert status.state == "over_budget"
    kept = team.operator.send("zero", "Still there?")
    assert team.refusal("spawn", "more", "--harness", "claude")["code"] == "over_budget"
    assert (team.operator.message(kept.id).status, team.operator.status().live_agents) == ("stored", 0)


def test_killing_the_services_while_they_read_gives_the_totals_of_one_pass(own, new_team, tmp_path):
    team, chance = new_team(own), random.Random(17)
    ada = Lookalike(team, tmp_path, "ada")
    rows = lines(
        *[reply(f"r{n // 2}", 1 + n % 2 * 99, cache_read_input_tokens=n) for n in range(1500)], {"type": "new"}
    )
    third = len(rows) // 3
    cuts, spent = [chance.randrange(third, 2 * third) - third // 2 + nth * third for nth in (0, 1)], 0
    for start, end, roles in zip([0, *cuts], [*cuts, None], [("worker",), (), ()], strict=True):
        ada.write(rows[start:end])
        if end:
            until(lambda: team.operator.status().usd_today > spent)  # noqa: B023
            spent = team.operator.status().usd_today
            own.kill(*roles)
    team.operator.close_agent("lin"), team.operator.close_agent("ada")
    once = own.json("cost", str(ada.home / TRANSCRIPT))
    until(lambda: team.json("cost")["models"] == once["models"], what=lambda: team.json("cost"))
    assert once["models"]["claude-sonnet-4-5"]["output"] == 75_000
    until(lambda: list(team.operator.log(type="usage.conversation_read")))
    before = team.json("cost", "--by", "agent")
    team.apply("prices: {claude-sonnet-4-5: {input: 1, output: 2}}")
    team.json("replay")
    assert (team.json("cost", "--by", "agent"), before["skipped_records"]) == (before, 1)


def test_a_transcript_that_cannot_be_read_is_reported_until_it_can(team, tmp_path):
    ada = Lookalike(team, tmp_path, "ada")
    (ada.home / TRANSCRIPT).mkdir()
    until(lambda: team.operator.cost() and team.operator.status().unmetered)
    assert "No budget sees what ada spends" in team.operator.inbox()[0].text
    (ada.home / TRANSCRIPT).rmdir()
    ada.write(lines(reply()))
    until(lambda: not team.operator.status().unmetered)
    until(lambda: team.operator.cost().usd)


def test_status_leads_with_three_numbers_and_watch_stays_live(team, tmp_path):
    team.apply("prices: {qwen: {input: 1, output: 2}}")
    ada = Lookalike(team, tmp_path, "ada")
    with team.site.start("--team", team.name, "status", "--watch") as watch:
        try:
            assert watch.stdout.readline().startswith(b"Live agents: 1   Resident tokens: 0   Today: $0.00")
            ada.write(lines(reply(model="mystery"), reply(model="qwen", output=10**6, input_tokens=500_000)))
            assert any(b"Resident tokens: 500,000   Today: $2.50 + unpriced" in line for line in watch.stdout)
        finally:
            watch.kill()
    assert team.operator.cost().models["mystery"].usd is None
    assert team.operator.cost("team").groups[team.name].usd == 2.5


def test_a_transcript_that_moves_to_another_folder_is_followed_there(team, tmp_path):
    ada = Lookalike(team, tmp_path, "ada")
    ada.write(lines(reply()))
    until(lambda: team.operator.cost().usd)
    moved = (ada.home / TRANSCRIPT).parent.rename(ada.home / ".claude/projects/workspace")
    with (moved / TRANSCRIPT.name).open("ab") as transcript:
        transcript.write(lines(reply(cache_read_input_tokens=5000)))
    until(lambda: team.operator.status().resident_tokens == 5010)
    assert [model.requests for model in team.operator.cost().models.values()] == [2]
