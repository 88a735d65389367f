"""The watchdog and recovery, on real hubs and panes, with periods of a fraction of a second."""

import os
import re
import shlex
import signal
from pathlib import Path

import psutil
import pytest

from sisobus.domain.watchdog.commands import ShowHealth
from tests.support.installation import Installation, StandIn
from tests.support.lookalike import Lookalike
from tests.support.waiting import running, until

QUICK = "check_seconds: 0.1, stale_minutes: 0.005, wedged_minutes: 0.005, backoff_seconds: 0.05"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("watched")) as installation:
        yield installation


@pytest.fixture
def team(site, new_team):
    team = new_team(site)
    team.apply(f"watchdog: {{{QUICK}, restarts: 2}}")
    yield team
    team.operator.close_agent(all=True)


def health(team, name="zero"):
    return team.operator.call(ShowHealth(name)).agents[0]


def becomes(team, condition, name="zero"):
    until(lambda: health(team, name).health == condition, what=lambda: team.run("health").stdout)


def events(team, type):
    return list(team.operator.log(type=type))


def pid_of(team, pane):
    return int(team.site.tmux("display-message", "-p", "-t", pane, "#{pane_pid}"))


def outlasts_ten_periods(team, name="zero"):
    until(lambda: re.search(r"for ([3-9]|\d\d) s", " ".join(health(team, name).evidence)))


def test_scenario_14_a_silent_tool_call_is_left_alone_for_many_periods(team, tmp_path):
    zero = Lookalike(team, tmp_path, tool="Bash")
    script = team.operator.spawn("bo", "command", ["sh", "-c", "read line; sleep 600; true"])
    team.reaches(team.ada.send("bo", "Build it.\nThis line lies unread."), "sent")
    team.reaches(team.ada.report("Build it."), "received")
    seq, pids = team.seq(), [pid_of(team, one.pane) for one in (zero, script)]
    outlasts_ten_periods(team)
    outlasts_ten_periods(team, "bo")
    assert [health(team, name).health for name in ("zero", "bo")] == ["viable", "viable"]
    assert "its call of Bash has not returned" in team.run("health", "zero").stdout
    assert "running (viable)" in team.run("status").stdout
    assert [e["type"] for e in team.operator.log(seq) if not e["type"].startswith(("usage", "agent.conv"))] == []
    assert all(map(running, pids)) and len(zero.from_the_socket()) == 1
    zero.set(tool=None)
    becomes(team, "idle")


def test_stale_gets_one_ping_and_no_restart(team, tmp_path):
    zero = Lookalike(team, tmp_path, stall=1)
    team.reaches(team.ada.report("Think."), "received")
    zero.set(queue=1)
    until(lambda: "no sign of life" in zero.from_the_socket()[-1])
    becomes(team, "stale")
    outlasts_ten_periods(team)
    assert health(team).action == "pinged once"
    assert (len(events(team, "agent.pinged")), len(zero.starts())) == (1, 1)


def test_a_wedged_agent_is_restarted_in_its_conversation_once_mail_waits(team, tmp_path):
    zero = Lookalike(team, tmp_path)
    team.operator.await_agent("zero", "First.")
    pid = pid_of(team, zero.pane)
    zero.set(hang=1)
    becomes(team, "wedged")
    assert running(pid) and "does not answer on its socket" in team.run("health").stdout
    team.reaches(team.ada.report("Second."), "received")
    assert not running(pid) and zero.starts()[1][-2:] == ["--resume", "s1"]
    assert sum("Second." in text for text in zero.from_the_socket()) == 1


def test_a_stopped_program_is_reported_and_never_restarted(team, tmp_path):
    bo = StandIn(tmp_path / "record")
    spawned = team.operator.spawn("bo", "command", ["sh", "-c", f"{shlex.join(bo.command)}; true"])
    [program] = psutil.Process(pid_of(team, spawned.pane)).children()
    program.suspend()
    until(lambda: program.status() == psutil.STATUS_STOPPED)
    team.ada.send("bo", "Hello?")
    assert "stopped by a signal" in team.operator.inbox(wait=30)[0].text
    assert "bo is wedged" in team.run("status").stdout
    program.resume()
    until(lambda: bo.texts() == ["Hello?"] and events(team, "agent.revived"))


def test_a_dialog_that_no_mail_led_to_reaches_the_operator(team, tmp_path):
    team.apply(f"watchdog: {{{QUICK}}}\nescalate_after_minutes: 0.005")
    zero = Lookalike(team, tmp_path)
    zero.set(asking=1)
    until(lambda: "zero waits at a dialog" in team.run("status").stdout)
    assert health(team).health == "blocked"
    zero.set(asking=None)
    until(lambda: "zero waits at a dialog" not in team.run("status").stdout)


def test_agent_zero_is_resumed_after_a_crash_until_that_is_a_loop_and_never_after_a_quit(team, tmp_path):
    zero = Lookalike(team, tmp_path)
    team.operator.await_agent("zero", "First.")
    os.kill(pid_of(team, zero.pane), signal.SIGKILL)
    until(lambda: len(zero.starts()) == 2 and team.state_of("zero") == "running")
    assert zero.starts()[1][-2:] == ["--resume", "s1"] and len(zero.from_the_socket()) == 1

    zero.set(exit=3)
    until(lambda: "crash_loop" in [need.kind for need in team.operator.status().needs_operator])
    assert len(zero.starts()) == 3 and "status 3" in team.run("health", "zero").stdout
    zero.set(exit=None)
    assert team.json("restart", "zero") == {"name": "zero", "outcome": "restarted"}

    zero.set(exit=0)
    becomes(team, "gone")
    assert health(team).action == "" and "Agent Zero is gone" in team.run("status").stdout


def test_a_planned_restart_waits_for_the_end_of_the_turn(team, tmp_path):
    zero = Lookalike(team, tmp_path, tool="Bash")
    team.reaches(team.ada.report("Build it."), "received")
    assert team.json("restart", "zero", "--wait", "0.3")["outcome"] == "planned" and len(zero.starts()) == 1
    zero.set(tool=None)
    until(lambda: len(zero.starts()) == 2 and team.state_of("zero") == "running")
    assert team.json("restart", "zero", "--fresh", "--now")["outcome"] == "restarted"
    assert ["--resume" in words for words in zero.starts()] == [False, True, False]


def test_closing_the_last_pane_is_no_outage_and_the_server_ends_with_the_last_agent(team):
    zero = team.stand_in("zero")
    server = int(team.site.tmux("display-message", "-p", "#{pid}"))
    team.site.tmux("kill-pane", "-t", zero.pane)
    until(lambda: team.state_of("zero") == "gone")
    assert events(team, "agent.interrupted") == []
    team.operator.close_agent(all=True)
    until(lambda: not running(server))


def test_a_new_hub_keeps_the_panes_that_live_and_stores_nothing(team):
    zero = team.stand_in("zero", "--ack")
    seq = team.seq()
    team.site.kill()
    assert until(lambda: team.json("health")["takeover"])["kept"] == ["zero"] and team.seq() == seq
    team.ada.report("Still there?")
    until(lambda: zero.texts() == ["Still there?"])


@pytest.mark.parametrize("hub_too", [False, True], ids=["tmux", "machine"])
def test_after_an_outage_only_those_with_work_come_back(team, tmp_path, hub_too):
    zero, bo = Lookalike(team, tmp_path), Lookalike(team, tmp_path, "bo", tool="Bash")
    acking, mailed = team.stand_in("cy", "--ack"), team.stand_in("di")
    team.reaches(team.ada.send("cy", "Done with."), "received")
    team.reaches(team.ada.send("bo", "Build it."), "received")
    team.reaches(unacked := team.ada.send("di", "Not acked."), "sent")
    until(mailed.ids)
    server = int(team.site.tmux("display-message", "-p", "#{pid}"))
    if hub_too:
        team.site.kill()
    os.kill(server, signal.SIGKILL)

    [report] = team.operator.inbox(wait=30)
    assert "unfinished work: bo, di. Parked until mail comes: cy, zero." in report.text
    until(lambda: mailed.ids() == [unacked.id] * 2 and "Your pane was lost" in bo.from_the_socket()[-1])
    assert [team.state_of(name) for name in ("zero", "cy")] == ["parked", "parked"]
    assert (len(zero.starts()), len(bo.starts())) == (1, 2) and "tmux went down" in team.run("health").stdout
    team.reaches(team.ada.send("cy", "More."), "received")
    assert acking.texts() == ["Done with.", "More."] and len(team.operator.inbox()) == 1


def test_a_shutdown_that_reaches_the_agents_before_the_hub_is_an_outage(team, tmp_path):
    zero, bo = Lookalike(team, tmp_path), Lookalike(team, tmp_path, "bo", tool="Bash")
    team.reaches(team.ada.send("bo", "Build it."), "received")
    os.kill(pid_of(team, zero.pane), signal.SIGHUP)
    bo.set(exit=143)  # As Claude Code ends on SIGTERM.
    memos = [Path(team.site.home.file("locks", team.name, f"{name}.memo")) for name in ("zero", "bo")]
    until(lambda: events(team, "agent.gone") or all(memo.read_text().endswith("ended") for memo in memos))
    team.site.kill()
    team.site.tmux("kill-server")
    bo.set(exit=None)

    [report] = team.operator.inbox(wait=30)
    assert "unfinished work: bo. Parked until mail comes: zero." in report.text and events(team, "agent.gone") == []
    until(lambda: "Your pane was lost" in bo.from_the_socket()[-1])


def test_an_agent_that_is_terminated_with_no_shutdown_is_gone(team):
    os.kill(pid_of(team, team.stand_in("bo").pane), signal.SIGTERM)
    assert "ended on signal" in until(lambda: events(team, "agent.gone"))[0]["reason"]
