"""Verdicts, treatment, restarts and recovery, with the clock in the test's hand."""

import os
from datetime import timedelta

import pytest
from msgspec.structs import replace

from sisobus.domain.agents.commands import Close, Resume
from sisobus.domain.effects import work
from sisobus.domain.effects.owed import owed
from sisobus.domain.jobs.commands import SaveCheckpoint
from sisobus.domain.leases.commands import TakeLease
from sisobus.domain.messages.commands import Send
from sisobus.domain.restores.commands import Release
from sisobus.domain.restores.state import Hold
from sisobus.domain.teams.commands import PauseTeam, ResumeTeam, ShowStatus
from sisobus.domain.teams.state import Periods
from sisobus.domain.watchdog.charts import advance, judge
from sisobus.domain.watchdog.commands import ReportRecovery, Restart, Treat, Vitals
from sisobus.domain.watchdog.queries import action_on
from sisobus_workers.panes import processes
from tests.support.world import PANE, World, kinds, spawn_command

BUSY = Vitals("busy")
DEAF = Vitals("busy", deaf="it does not answer on its socket")
TOOL = "its process 7 (make) is running"


def verdict(looks, seconds=30, is_program=False):
    chart = None
    for vitals in looks:
        chart = advance(chart, vitals, seconds, Periods())
    return judge(chart, Periods(), 30, is_program)


def watch(world, name, vitals):
    """What is done after a day of these vitals."""
    found = verdict([vitals] * 100)
    return kinds(world.do("operator", Treat(world.ref(name), vitals, found.condition, found.evidence, found.lasting)))


def end(world, name, ending, mid_turn=False):
    return kinds(world.do("worker", work.RecordGone(world.ref(name), "it broke", ending, mid_turn)))


def finish_parking(world, name):
    world.do("worker", work.RecordEnded(world.ref(name), world.begin(name).seq))


def come_back(world, name):
    [requested] = world.do("worker", work.Wake(world.ref(name)))
    world.started(name)
    return requested


def needs(world):
    return [(need.kind, need.agent) for need in world.ask("operator", ShowStatus()).needs_operator if need.agent]


@pytest.fixture
def world():
    world = World()
    world.running("zero", "claude")
    world.running("ada", "claude")
    return world


@pytest.mark.parametrize(
    ("looks", "condition"),
    [
        ([Vitals("idle")] * 1000, "idle"),
        ([Vitals("blocked")] * 1000, "blocked"),
        ([Vitals("failed")], "rate_limited"),
        ([replace(BUSY, retrying=True)] * 1000, "rate_limited"),
        ([replace(BUSY, progress=str(n // 15)) for n in range(1000)], "viable"),
        ([BUSY] * 20, "viable"),
        ([BUSY] * 21, "stale"),
        ([replace(BUSY, screen=n) for n in range(60)], "viable"),
        ([replace(BUSY, screen=n) for n in range(61)], "stale"),
        ([DEAF] * 10, "viable"),
        ([DEAF] * 11, "wedged"),
        ([*[DEAF] * 9, BUSY, *[DEAF] * 9], "viable"),
        ([replace(DEAF, screen=n) for n in range(50)], "viable"),
    ],
)
def test_each_condition_needs_its_own_evidence(looks, condition):
    assert verdict(looks).condition == condition


@pytest.mark.parametrize("vitals", [replace(BUSY, call="await"), replace(BUSY, process=TOOL)])
def test_scenario_14_a_silent_tool_call_is_left_alone_for_any_time(world, vitals):
    assert verdict([vitals] * 3000).condition == "viable" and watch(world, "ada", vitals) == []


def test_a_script_that_reads_nothing_while_its_child_runs_is_not_wedged():
    waiting = Vitals("idle", deaf="9 bytes lie unread", process=TOOL)
    assert verdict([waiting] * 100, is_program=True).condition == "viable"
    assert verdict([replace(waiting, process="")] * 100, is_program=True).condition == "wedged"


@pytest.mark.parametrize("gap", [8 * 3600, -3600])
def test_a_night_asleep_or_a_jump_of_the_clock_proves_nothing(gap):
    assert verdict([DEAF] * 4, seconds=gap).condition == "viable"


def test_stale_gets_one_ping_which_a_restart_takes_back(world):
    assert watch(world, "ada", BUSY) == ["agent.pinged", "notice.issued"]
    assert watch(world, "ada", BUSY) == []
    assert "park.began" in watch(world, "ada", DEAF)
    [told] = world.mail("ada")
    assert "hung" in told


def test_an_agent_that_was_stopped_while_idle_gets_no_ping_to_be_restarted_for():
    found = verdict([Vitals("unknown", deaf="its process is stopped by a signal")] * 5)
    assert (found.condition, found.lasting) == ("stale", False)


def test_a_program_a_watched_pane_and_a_paused_team_get_no_ping(world):
    world.running("lin")
    assert watch(world, "lin", BUSY) == watch(world, "ada", replace(BUSY, watched=True)) == []
    world.do("operator", PauseTeam())
    assert watch(world, "ada", BUSY) == []


def test_a_wedged_agent_keeps_its_conversation_mail_task_and_lease(world):
    world.brief("ada")
    world.take_a_turn("ada")
    world.do("ada", TakeLease(["/srv/shop/src"]))
    world.do("zero", Send("ada", "Handed over."))
    world.hand_over("ada")
    watch(world, "ada", DEAF)
    finish_parking(world, "ada")
    assert come_back(world, "ada").resumes.session == "s1"
    assert world.standing("T1") == ("in_progress", "ada") and len(world.state.leases) == 1
    assert world.mail("ada")[0] == "Handed over." and len(world.begin("ada").repeats) == 1


def test_a_wedged_agent_that_nothing_waits_for_is_left_as_it_is(world):
    assert watch(world, "ada", replace(DEAF, sight="unknown")) == []


@pytest.mark.parametrize("doubt", [{"watched": True}, {"process": TOOL}, {"box": "draft"}, {"box": "hidden"}])
def test_a_restart_that_could_lose_something_is_left_to_the_operator(world, doubt):
    vitals = replace(DEAF, **doubt)
    assert [watch(world, "ada", vitals) for _ in range(2)] == [["agent.wedged", "notice.issued"], []]
    assert needs(world) == [("agent", "ada")]
    assert watch(world, "ada", BUSY) == ["agent.revived"] and needs(world) == []


def test_a_dialog_is_a_need_also_when_mail_waits_behind_it(world):
    world.do("zero", Send("ada", "Hello."))
    assert watch(world, "ada", Vitals("blocked")) == ["agent.snagged"] and needs(world) == [("agent", "ada")]


def test_agent_zero_comes_back_after_a_doubling_pause_until_it_is_a_crash_loop(world):
    pauses = []
    for _ in range(5):
        end(world, "zero", "crash")
        world.do("ada", Send("zero", "Mail does not cut it short."))
        pauses.append((owed(world.state, "zero").not_before - world.now).total_seconds())
        assert needs(world) == [] and come_back(world, "zero").resumes.session == "s1"
    assert pauses == [5, 10, 20, 40, 80]
    assert "restart.abandoned" in end(world, "zero", "crash")
    assert needs(world) == [("crash_loop", "zero")] and world.ref("zero").kind == "alert"
    world.do("operator", Resume("zero"))
    world.started("zero")
    end(world, "zero", "crash")
    assert needs(world) == [] and owed(world.state, "zero").not_before == world.now + timedelta(seconds=5)


def test_crashes_far_apart_are_no_loop_and_wake_no_model(world):
    for _ in range(10):
        end(world, "zero", "crash")
        come_back(world, "zero")
        world.later(31 * 60)
    assert world.mail("zero") == world.mail("operator") == []
    end(world, "zero", "crash", mid_turn=True)
    assert "You crashed" in world.wakers("zero")[0]


def test_an_agent_that_wedges_again_and_again_is_a_crash_loop(world):
    world.apply("watchdog: {restarts: 1}")
    watch(world, "ada", DEAF)
    finish_parking(world, "ada")
    come_back(world, "ada")
    assert [watch(world, "ada", DEAF) for _ in range(2)] == [["agent.wedged", "restart.abandoned", "notice.issued"], []]
    assert needs(world) == [("crash_loop", "ada")]


def test_a_quit_and_the_crash_of_another_agent_are_not_fought(world):
    assert end(world, "zero", "quit") == end(world, "ada", "crash") == ["agent.gone"]


def test_agent_zero_keeps_its_seat_during_the_backoff(world):
    world.apply("limits: {agents: 2}")
    end(world, "zero", "crash")
    assert world.refusal("operator", spawn_command("bo")).code == "too_many_agents"


def test_a_restart_waits_out_a_pause(world):
    end(world, "zero", "crash")
    world.do("operator", PauseTeam())
    assert owed(world.state, "zero") is None
    world.do("operator", ResumeTeam())
    assert owed(world.state, "zero").ref.kind == "resume"


def test_a_restart_does_not_pass_a_budget(world):
    world.spend("zero", usd=101)
    end(world, "zero", "crash", mid_turn=True)
    assert owed(world.state, "zero") is None
    assert world.refusal("operator", Restart("zero")).code == "over_budget"


def test_closing_calls_a_restart_off(world):
    end(world, "zero", "crash")
    world.do("operator", Close(all=True))
    assert world.state.watchdog.agents == {}


def test_a_fresh_restart_waits_for_a_checkpoint(world):
    world.do("operator", Restart("zero", fresh=True))
    world.take_a_turn("zero")
    world.stop("zero", "stop 1")
    assert not world.ask("worker", work.Look("deliver", "zero")).may_rest
    world.do("zero", SaveCheckpoint("Half way."))
    assert world.ask("worker", work.Look("deliver", "zero")).may_rest
    world.park("zero")
    assert come_back(world, "zero").resumes is None and "sisobus orient" in world.mail("zero")[0]
    assert not world.ask("worker", work.Look("deliver", "zero")).may_rest


def test_who_may_restart_whom(world):
    world.running("lin")
    assert world.refusal("ada", Restart("zero")).code == "not_allowed"
    assert "--now" in str(world.refusal("ada", Restart("lin")))
    assert "park.began" in kinds(world.do("ada", Restart("lin", now=True)))
    assert kinds(world.do("zero", Restart("zero"))) == ["restart.requested"]


def test_a_process_number_from_another_boot_or_a_later_start_is_not_taken_for_ours():
    birth = processes.born(os.getpid())
    long_ago = birth.rpartition("-")[0] + "-0" if "-" in birth else "0"
    assert processes.is_older(os.getpid(), birth) and not processes.is_older(os.getpid(), long_ago)
    assert processes.is_of_an_earlier_boot("0.0") and not processes.is_of_an_earlier_boot(birth)


def test_an_outage_resumes_only_those_with_mail_or_work_and_is_reported_once(world):
    for name in ("mailed", "quiet", "typed", "lives"):
        world.running(name, "claude")
    world.brief("ada")
    world.take_a_turn("ada")
    world.stop("ada", "stop 1")
    world.do("operator", Send("mailed", "Handed over, and never used."))
    world.hand_over("mailed")
    world.do("operator", Send("quiet", "No hurry.", quiet=True))
    names = ["ada", "mailed", "quiet", "typed", "zero"]
    for name in names:
        end(world, name, "outage", mid_turn=name == "typed")
        finish_parking(world, name)
    assert [name for name in names if owed(world.state, name)] == ["ada", "mailed", "typed"]
    assert world.standing("T1") == ("in_progress", "ada") and world.mail("zero") == []
    [reported, _] = world.do("operator", ReportRecovery(("lives",)))
    found = reported.recovery
    assert (found.kept, found.resumed, found.parked) == (("lives",), ("ada", "mailed", "typed"), ("quiet", "zero"))
    assert world.do("operator", ReportRecovery(())) == [] and len(world.mail("operator")) == 1


@pytest.mark.parametrize(
    ("rerun", "after_outage", "after_crash"),
    [("never", "gone", "alert"), ("after_outage", "parking", "alert"), ("always", "parking", "resume")],
)
def test_the_manifest_says_when_a_program_is_run_again(rerun, after_outage, after_crash):
    world = World(f"watchdog: {{rerun_commands: {rerun}}}")
    world.running("zero")
    world.running("ada")
    end(world, "ada", "outage")
    end(world, "zero", "crash")
    assert (world.state.agents["ada"].state, world.ref("zero").kind) == (after_outage, after_crash)


def test_an_outage_fails_a_spawn_that_someone_waits_for_and_repeats_one_that_mail_began(world):
    world.park("ada")
    world.do("zero", Send("ada", "Wake up."))
    world.do("worker", work.Wake(world.ref("ada")))
    world.do("operator", spawn_command("bo"))
    for name in ("ada", "bo"):
        world.do("worker", work.RecordPane(world.ref(name), PANE))
        world.do("worker", work.RecordSpawnFailure(world.ref(name), "Lost.", "tmux went down"))
    finish_parking(world, "ada")
    assert world.state.agents["bo"].state == "gone" and come_back(world, "ada").resumes.session == "s1"
    assert world.do("operator", ReportRecovery(()))[0].recovery.settled == ("spawn:ada", "spawn:bo")


def test_a_backoff_does_not_wait_for_a_clock_that_has_gone_back(world):
    end(world, "zero", "crash")
    assert not world.ask("worker", work.Look("resume", "zero")).due
    world.later(-60)
    assert world.ask("worker", work.Look("resume", "zero")).due


def test_nor_does_the_rest_after_an_api_error(world):
    world.do("zero", Send("ada", "Go."))
    world.take_a_turn("ada")
    world.stop("ada", "stop 1", "failed")
    assert not world.ask("worker", work.Look("deliver", "ada")).mailbox.normal
    world.later(-60)
    assert world.ask("worker", work.Look("deliver", "ada")).mailbox.normal


def test_under_a_hold_nobody_is_pinged_or_restarted_and_health_says_why(world):
    world.state.restores.hold = Hold(world.state.seq, "was restored")
    assert watch(world, "ada", BUSY) == watch(world, "ada", DEAF) == []
    assert world.refusal("operator", Restart("ada", now=True)).code == "on_hold"
    end(world, "zero", "crash")
    assert owed(world.state, "zero") is None
    assert "sisobus release" in action_on(world.state.agents["zero"], "gone", world.state, world.now)
    world.do("operator", Release())
    assert owed(world.state, "zero").ref.kind == "resume" and "park.began" in watch(world, "ada", DEAF)
