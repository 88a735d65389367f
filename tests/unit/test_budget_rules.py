"""Cost, budgets and the context limit."""

from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from sisobus import Refused
from sisobus.domain.agents.commands import Close, Resume
from sisobus.domain.agents.state import Conversation
from sisobus.domain.effects import work
from sisobus.domain.effects.owed import owed
from sisobus.domain.jobs.commands import Brief, SaveCheckpoint
from sisobus.domain.messages.commands import Send
from sisobus.domain.tasks.commands import DropTask, ReleaseTask, SendWave
from sisobus.domain.teams.commands import ShowStatus
from sisobus.domain.usage.commands import FinishReading, Metered, RaiseBudget, RecordUsage
from sisobus.domain.usage.queries import cost
from sisobus.domain.usage.spend import NANOS, Spend
from tests.support.world import ARM_JOB, World, done, kinds, manifest, spawn_command


def fleet(settings=None):
    world = World(settings)
    for name in ("zero", "ada", "lin"):
        world.running(name, "claude")
    return world


def usd(world, by):
    return {name: one.usd for name, one in cost(by, [world.state], "2027-01-01").groups.items()}


def look(world, name):
    return world.ask("worker", work.Look("deliver", name))


def test_cost_is_grouped_every_way_and_a_model_without_a_price_is_never_free():
    world = fleet()
    world.brief("ada", task=world.task())
    world.brief("lin", ARM_JOB, "ada")
    world.spend("zero", 1, context=500), world.spend("ada", 2, context=70), world.spend("lin", unpriced=9)
    world.later(86400)
    world.spend("lin", 4)
    assert usd(world, "agent") == {"lin": 4, "ada": 2, "zero": 1}
    assert (usd(world, "role"), usd(world, "task")) == ({"arm": 4, "owner": 2, "zero": 1}, {"T1": 6, "none": 1})
    assert (usd(world, "model"), usd(world, "day")) == ({"opus": 7, "qwen": None}, {"2027-01-01": 3, "2027-01-02": 4})
    status = world.ask("operator", ShowStatus())
    assert (status.live_agents, status.resident_tokens, status.usd_today) == (3, 570, 4)


def test_a_day_begins_at_the_operators_midnight():
    world = World()
    assert replace(world.context("operator"), zone=ZoneInfo("Pacific/Honolulu")).today == "2026-12-31"


def test_a_response_counts_once_whoever_shows_it_again_and_a_larger_copy_adds_the_rest():
    world = fleet()
    world.spend("ada", 1, key="r")
    assert world.spend("ada", 1, key="r") == world.spend("lin", 1, key="r") == []
    world.spend("ada", 3, key="r", output=400)
    [one] = cost("model", [world.state], "").models.values()
    assert (one.requests, one.input, one.output, one.usd) == (1, 10, 400, 3)


def test_a_closed_agents_last_requests_are_still_read_and_then_nothing_of_it_is_left():
    world = fleet()
    id, life = f"{world.state.agents['lin'].added} s1", world.state.agents["lin"].life
    world.do("operator", Close("lin"))
    world.do("worker", work.RecordEnded(world.ref("lin"), world.begin("lin").seq))
    world.spend("lin", 30)
    world.do("worker", FinishReading(id, life))
    usage = world.state.usage
    assert (usd(world, "agent"), len(usage.meters), len(usage.followed), usage.stops) == ({"lin": 30}, 2, 2, {})


def test_an_owner_is_warned_once_then_stopped_and_its_mail_is_kept_until_the_limit_is_raised():
    world = fleet()
    world.spend("ada", 39.99)
    assert not world.followed
    world.spend("ada", 1), world.spend("ada", 1)
    [warning] = world.mail("operator")
    assert "82% used: $40.99 of $50.00" in warning and not world.wakers("ada")
    world.spend("ada", 9)
    assert "Stop now" in world.wakers("ada")[0] and "budget raise --agent ada" in world.mail("operator")[-1]
    assert world.refusal("ada", spawn_command("bo", "claude")).code == "over_budget"
    world.take_a_turn("ada"), world.stop("ada", "stopped")
    world.do("operator", Send("ada", "Wake up!", urgent=True))
    assert look(world, "ada").may_rest and not look(world, "ada").mailbox.urgent and not look(world, "lin").held
    world.park("ada")
    assert owed(world.state, "ada") is None
    assert world.refusal("operator", Resume("ada")).code == "over_budget"
    assert world.refusal("operator", RaiseBudget(50.5, "ada")).code == "invalid_budget"
    assert world.refusal("zero", RaiseBudget(500, "ada")).code == "not_allowed"
    world.do("operator", RaiseBudget(80, "ada"))
    assert owed(world.state, "ada").ref.kind == "resume"
    assert [text[:8] for text in world.wakers("ada")] == ["Wake up!", "The budg"]


def test_one_that_does_not_stop_is_parked_by_force_once_its_time_or_money_is_up():
    world = fleet()
    world.spend("ada", 50), world.spend("ada", 4)
    assert look(world, "ada").budget == "stopped"
    world.later(61)
    assert look(world, "ada").budget == "overdue"
    world.spend("ada", 0.01)
    assert look(world, "ada").budget == "overspent"
    world.begin("ada")
    assert kinds(world.do("worker", work.BeginPark(world.ref("ada"), "busy", by_force=True))) == [
        "attempt.failed",
        "park.began",
    ]
    assert world.do("worker", work.BeginPark(world.ref("lin"), "busy", by_force=True)) == []
    world.do("operator", RaiseBudget(agent="ada"))
    assert ["Go on" in text for text in world.wakers("ada")] == [True]


def test_the_days_stop_holds_everyone_and_outlasts_midnight_and_other_changes():
    world = fleet("budgets: {day: $30}")
    world.spend("zero", 15), world.spend("ada", 15)
    assert not world.wakers("lin") and all(look(world, name).may_rest for name in ("zero", "ada", "lin"))
    world.later(86400)
    world.apply("budgets: {day: 30}\nproject: Shop")
    assert world.ask("operator", ShowStatus()).state == "over_budget"
    assert world.refusal("operator", spawn_command("bo", "claude")).code == "over_budget"
    world.do("operator", RaiseBudget())
    status = world.ask("operator", ShowStatus())
    assert (status.state, status.day_budget, world.wakers("ada")) == ("active", 30, [])


def test_the_manifest_can_raise_a_limit_or_lower_it_and_a_raise_for_a_day_ends_with_it():
    world = fleet()
    world.spend("zero", 100)
    world.apply("budgets: {zero: 120}")
    assert not world.state.usage.stops
    world.do("operator", RaiseBudget(1000))
    world.later(86400)
    world.spend("zero", 90)
    assert (world.state.usage.stops, world.ask("operator", ShowStatus()).day_budget) == ({}, 200)
    world.apply("budgets: {day: 80}")
    assert list(world.state.usage.stops) == ["day"]


def test_a_tasks_budget_stops_its_owner_and_arms_and_no_successor_gets_around_it():
    world = fleet("budgets: {task: 10}\nmodels: {m: {harness: pi}}\nreasoning_model: m")
    world.brief("ada", task=world.task())
    world.brief("lin", ARM_JOB, "ada")
    world.spend("ada", 6), world.spend("lin", 4)
    assert [look(world, name).held for name in ("zero", "ada", "lin")] == [False, True, True]
    world.do("operator", Close("lin")), world.do("operator", Close("ada"))
    assert world.refusal("operator", spawn_command("bo", "pi", task="T1")).code == "over_budget"
    world.task("Another")
    wave = world.do("operator", SendWave(here="/srv"))[-1]
    assert (wave.waiting, [one.task for one in wave.dispatched]) == ({"T1": "its budget is used up"}, ["T2"])
    world.do("operator", DropTask("T1", "Too dear."))
    assert not world.state.usage.stops


def test_tokens_without_a_price_use_up_a_budget_too():
    world = fleet()
    world.spend("ada", unpriced=100_000_000)
    assert "100,000,000 of 100,000,000 unpriced tokens" in world.mail("operator")[-1]
    assert look(world, "ada").held


@pytest.mark.parametrize("text", ["day: 0", "owner: off", "day: .nan", "arm: -5", "task: lots"])
def test_a_budget_that_is_no_amount_is_refused(text):
    with pytest.raises(Refused, match="line 1"):
        manifest(f"budgets: {{{text}}}")


def test_past_its_context_limit_an_owner_is_told_once_to_hand_off_and_takes_no_more_briefs():
    world = fleet()
    world.brief("ada"), world.take_a_turn("ada")
    world.spend("ada", context=149_999)
    assert not world.followed
    world.spend("ada", context=150_000), world.spend("ada", context=160_000)
    assert ["Hand off now" in text for text in world.wakers("ada")] == [True]
    assert ("--partial" in world.mail("zero")[0], world.wakers("zero")) == (True, [])
    assert world.refusal("operator", Brief("ada", "More.")).code == "context_full"
    world.spend("ada", context=225_000)
    assert "has not heeded" in world.mail("operator")[0] and len(world.wakers("ada")) == 2
    world.apply("limits: {context_tokens: 500000}")
    world.brief("ada", "More.")
    world.spend("ada", context=500_000), world.spend("ada", context=20_000)
    world.do("ada", done())
    world.brief("ada", "More.", task=world.task())


def test_past_it_agent_zero_saves_its_state_and_restarts_but_not_for_ever():
    world = fleet("limits: {context_tokens: 1000}")
    world.do("zero", SaveCheckpoint("Too early."))
    world.spend("zero", context=5000), world.take_a_turn("zero"), world.stop("zero", "told")
    assert not look(world, "zero").may_rest
    world.do("zero", SaveCheckpoint("All that I know."))
    assert look(world, "zero").may_rest
    world.park("zero")
    assert world.do("worker", work.Wake(world.ref("zero")))[0].resumes is None
    world.started("zero")
    world.spend("zero", context=3000)
    assert ["You were restarted" in text for text in world.mail("zero")] == [True]


def test_what_a_conversation_cost_before_the_agent_moved_into_it_is_not_the_teams():
    world = fleet()
    for session in ("s2", "s1"):
        world.do("worker", work.RecordConversation(world.ref("ada"), Conversation(session, "/s.jsonl")))
    joined = world.state.agents["ada"].added
    assert [world.state.usage.followed[f"{joined} {session}"].since for session in ("s1", "s2")] == [None, world.now]
    life = world.state.agents["ada"].life
    world.park("ada")
    world.do("worker", FinishReading(f"{joined} s1", life))
    world.later(60)
    world.do("operator", Resume("ada")), world.started("ada")
    assert world.state.usage.followed[f"{joined} s1"].since == world.now


def test_a_change_to_the_manifest_ends_a_raise_and_a_leading_zero_is_no_octal():
    world = fleet()
    world.do("operator", RaiseBudget(5000, "ada"))
    world.apply("budgets: {owner: 050}")
    world.spend("ada", 60)
    assert not world.state.usage.stops
    world.apply("budgets: {owner: 10}")
    assert list(world.state.usage.stops) == ["agent:ada"]


def test_a_night_that_ran_away_while_the_hub_was_down_stops_the_team_in_the_morning():
    world = fleet()
    night = Metered("r", "opus", world.now, Spend(1, 1, 1, nanos=591 * NANOS))
    world.later(86400)
    world.do("worker", RecordUsage(f"{world.state.agents['zero'].added} s1", [night]))
    assert "$591.00 of $200.00 on 2027-01-01" in world.mail("operator")[0]
    assert list(world.state.usage.stops) == ["day", "agent:zero"]


def test_no_agent_steps_out_from_under_a_stop():
    world = fleet("budgets: {task: 10, arm: 1}")
    world.brief("ada", task=world.task())
    world.spend("ada", 10), world.spend("lin", 1)
    world.do("ada", ReleaseTask("T1"))
    assert look(world, "ada").budget and world.refusal("zero", Close("lin")).code == "over_budget"


def test_a_dead_letter_does_not_spare_an_agent_that_spends_past_its_budget():
    world = fleet()
    for _ in range(3):
        world.do("worker", work.Fail(world.ref("ada"), None, "tmux is down"))
    world.spend("ada", 1)
    assert owed(world.state, "ada") is None
    world.spend("ada", 60)
    assert look(world, "ada").due


def test_agent_zeros_stop_outlasts_a_request_after_midnight_and_a_day_that_was_raised_stops_nobody_later():
    world = fleet("budgets: {owner: 999}")
    world.spend("zero", 101)
    world.do("operator", RaiseBudget(500)), world.spend("ada", 200)
    late = Metered("late", "opus", world.now, Spend(1, 1, 1, nanos=1))
    world.later(86400)
    world.spend("zero", 1)
    world.do("operator", RaiseBudget(300))
    world.do("worker", RecordUsage(f"{world.state.agents['ada'].added} s1", [late]))
    assert list(world.state.usage.stops) == ["agent:zero"]
