"""Whole teams on herdr: the stand-in, and the real one where it is on PATH."""

import os
import shlex
import signal

import psutil
import pytest

from tests.support.herdr_stand_in import REAL_MARKS, Real, Server
from tests.support.installation import StandIn
from tests.support.lookalike import Lookalike
from tests.support.waiting import until


@pytest.fixture(params=[Server, pytest.param(Real, marks=REAL_MARKS)], ids=["stand-in", "real"])
def herdr(request, tmp_path):
    with request.param(tmp_path) as server:
        server.inside = {"HERDR_ENV": "1", "HERDR_SOCKET_PATH": server.socket}
        yield server


@pytest.fixture
def team(team, herdr):
    team.json("team", "apply", "-", stdin=b"host: herdr", env=herdr.inside)
    return team


def spaces(herdr):
    return {space["label"]: space["tab_count"] for space in herdr.call("workspace.list")["workspaces"]}


def test_herdr_is_the_default_only_from_inside_it(shared, herdr):
    for slug, flags, host in (("in-herdr", (), "herdr"), ("not-in-herdr", ("--pane-host", "tmux"), "tmux")):
        slug += f"-{herdr.process.pid}"
        shared.json("team", "new", slug, *flags, env=herdr.inside)
        assert shared.json("spawn", "zero", "--team", slug, "--harness", "command", "--", "cat")["host"] == host
        shared.json("close", "--all", "--team", slug)
    assert shared.refusal("team", "new", "outside", "--pane-host", "herdr")["code"] == "not_in_herdr"


def test_a_team_has_a_space_and_each_agent_a_tab_until_all_are_closed(team, herdr, tmp_path):
    before = spaces(herdr)
    zero, bo = team.stand_in("zero", "--ack"), Lookalike(team, tmp_path, "bo")
    assert spaces(herdr) == before | {team.name: 2}
    team.ada.send("zero", "One.\nTwo.", wait=20)
    assert zero.texts() == ["One.", "Two."]
    bo.lose_the_socket()
    assert team.json("await", "bo", "Typed.")["stop"] == "idle" and len(bo.submissions()) == 1
    assert "for shortcuts" in team.run("screen", "bo").stdout
    team.json("park", "bo")
    assert spaces(herdr)[team.name] == 1
    team.ada.send("bo", "Wake up.", wait=30)
    assert sorted(team.json("close", "--all")["names"]) == ["ada", "bo", "lin", "zero"]
    assert spaces(herdr) == before


def test_a_failed_spawn_shows_its_screen_and_an_exit_is_noticed(team, herdr):
    before = spaces(herdr)
    error = team.refusal("spawn", "bo", "--harness", "command", "--", "sh", "-c", "echo Bad key.; exit 3")
    assert "status 3 before it was ready.\nIts last screen:\nBad key." in error["message"] and spaces(herdr) == before
    team.stand_in("bo")
    team.operator.send("bo", "exit now")
    until(lambda: team.state_of("bo") == "gone")


def test_scenario_12_a_pane_that_comes_back_under_its_id_gets_none_of_the_old_mail(team, herdr, tmp_path):
    zero = team.stand_in("zero")
    herdr.restart()
    assert herdr.call("pane.get", pane_id=zero.pane)
    stored = team.ada.report(f"touch {tmp_path}/ran")
    until(lambda: zero.ids() == [stored.id])  # In its next life.
    assert not (tmp_path / "ran").exists()
    herdr.stop()
    assert (
        "herdr session does not answer" in team.refusal("spawn", "bo", "--harness", "command", "--", "cat")["message"]
    )
    herdr.start()


def test_an_agent_in_a_persons_pane_is_adopted(team, herdr, tmp_path):
    bo, pane = StandIn(tmp_path / "record"), herdr.call("workspace.create", label="mine")["root_pane"]["pane_id"]
    herdr.call("pane.send_input", pane_id=pane, text=shlex.join([*bo.command, "--lines"]), keys=["enter"])
    words = ("agent", "add", "bo", "--pane", pane)
    until(lambda: team.run(*words, env=herdr.inside).returncode == 0)
    team.ada.send("bo", "Welcome.")
    until(lambda: "# Welcome." in bo.texts())
    assert (
        "already is an agent"
        in team.refusal("agent", "add", "cy", *words[3:], "--harness", "command", env=herdr.inside)["message"]
    )
    team.json("close", "bo")
    assert "mine" not in spaces(herdr)


def test_a_herdr_that_hangs_delays_no_other_team(team, herdr, new_team):
    agents = [team.stand_in(name) for name in ("zero", "bo", "cy")]
    other = new_team(team.site)
    other.stand_in("zero", "--ack")
    os.kill(herdr.process.pid, signal.SIGSTOP)
    try:
        until(lambda: psutil.Process(herdr.process.pid).status() == psutil.STATUS_STOPPED)
        team.ada.send("all", "Held.")
        other.ada.send("zero", "Through.", wait=10)
    finally:
        os.kill(herdr.process.pid, signal.SIGCONT)
    until(lambda: [agent.texts() for agent in agents] == [["Held."]] * 3)
