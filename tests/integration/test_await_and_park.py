"""`await`, `park` and `resume` through the hub and its workers, with a lookalike of Claude Code in the pane."""

import json

import pytest

from tests.support.lookalike import Lookalike
from tests.support.terminal import at_a_terminal
from tests.support.waiting import until


@pytest.fixture
def bo(team, tmp_path):
    yield Lookalike(team, tmp_path, "bo")
    team.operator.close_agent(all=True)


def waits(team):
    return [entry["type"] for entry in team.operator.log(type="await") if entry["type"] != "await.heard"]


def person_says(team, bo, text):
    team.site.tmux("send-keys", "-t", bo.pane, text, "Enter")
    until(lambda: text in bo.submissions())


def test_each_stop_is_one_line_that_is_neither_missed_nor_repeated(team, bo):
    assert team.run("await", "bo", "Do it.").stdout == "bo stopped.\n"
    assert team.refusal("await", "bo", "--timeout", "1.5", exit=75)["code"] == "not_yet"
    person_says(team, bo, "and this")  # That turn ends while nobody is waiting.
    assert team.json("await", "bo", "--timeout", "20")["stop"] == "idle"
    assert team.zero.await_agent("bo", wait=20).stop == "idle"  # Each waiter hears of it.


def test_a_stop_is_kept_for_a_waiter_who_was_killed_and_its_key_sends_nothing_again(team, bo):
    bo.set(queue=1)
    words = ("--team", team.name, "await", "bo", "Once.", "--key", "k")
    with team.site.start(*words) as waiter:
        until(bo.from_the_socket)
        waiter.kill()
    until(lambda: waits(team) == ["await.began", "await.ended"])
    team.operator.ack(team.operator.inbox("bo")[0].id)
    assert team.site.run(*words).stdout == "bo stopped.\n" and len(bo.from_the_socket()) == 1


def test_a_wait_outlives_the_hub(own, new_team, tmp_path):
    team = new_team(own)
    bo = Lookalike(team, tmp_path, "bo")
    team.json("await", "bo")
    with own.start("await", "bo") as waiter:
        until(lambda: waits(team)[-1] == "await.began")
        own.kill()
        person_says(team, bo, "meanwhile")
        assert waiter.communicate(timeout=60)[0] == b"bo stopped.\n"


def test_detached_the_stop_is_a_message_and_closing_is_silent_only_to_the_closer(team, bo):
    team.zero.await_agent("bo", "Do it.", detach=True)
    [notice] = team.zero.inbox(wait=20)
    assert (notice.sender, notice.text) == ("sisobus", "bo stopped.")
    team.zero.ack(notice.id)
    team.zero.await_agent("bo", detach=True)
    team.json("await", "bo")
    began = waits(team).count("await.began")
    with (
        team.site.start("await", "bo", token=team.tokens["zero"]) as closers,
        team.site.start("--team", team.name, "await", "bo") as operators,
    ):
        until(lambda: waits(team).count("await.began") == began + 2)
        team.zero.close_agent("bo")
        assert (closers.communicate(timeout=20), closers.returncode) == ((b"", b""), 0)
        assert operators.communicate(timeout=20)[0] == b"bo is gone: it was closed.\n"
    assert team.zero.inbox() == []


def test_a_command_program_stops_when_it_has_acked_and_a_pulling_agent_cannot_be_awaited(team):
    team.stand_in("bo", "--ack")
    assert team.json("await", "bo", "Do it.")["stop"] == "idle"
    team.operator.send("bo", "exit now")
    until(lambda: team.state_of("bo") == "gone")
    assert team.run("await", "bo").stdout.startswith("bo is gone")
    assert team.refusal("await", "ada")["code"] == "no_pane"
    assert team.refusal("park", "bo")["code"] == "not_resumable"


def test_an_idle_agent_parks_by_itself_only_once_the_person_has_left(team, bo):
    team.json("await", "bo", "Do it.")
    with at_a_terminal(["sisobus", "--team", team.name, "attach", "bo"], team.site.env):
        until(lambda: bo.pane in team.site.tmux("list-clients", "-F", "#{pane_id}"))
        team.apply("park_after_minutes: 0.005")
        assert team.refusal("await", "bo", "--timeout", "2", exit=75) and team.state_of("bo") == "running"
    until(lambda: team.state_of("bo") == "parked")
    assert team.zero.await_agent("bo", wait=5).detail == "it has been parked since"
    assert "resume bo" in team.refusal("attach", "bo")["message"]


def test_only_mail_that_wakes_resumes_a_parked_agent_and_all_of_it_comes_as_one_turn(team, bo):
    team.json("await", "bo", "Do it.")
    team.zero.park("bo")
    assert team.json("park", "bo") == {"name": "bo", "session": "s1"}
    team.ada.send("bo", "Quiet.", quiet=True)
    team.ada.send("all", "To all.")
    assert (
        team.refusal("send", "bo", "Quiet too.", "--quiet", "--wait", "1", exit=75) and team.state_of("bo") == "parked"
    )
    waking = team.ada.send("bo", "Wake up.", wait=30)
    assert [bo.from_the_socket()[-1].count(text) for text in ("Quiet.", "To all.", "Wake up.")] == [1, 1, 1]
    assert len(bo.from_the_socket()) == 2
    resumed = list(team.operator.log(type="spawn.requested"))[-1]
    assert (resumed["cause"], resumed["resumes"]["session"]) == (waking.seq, "s1")


def test_a_resume_that_fails_keeps_the_mail_and_tells_the_operator(team, bo):
    team.json("await", "bo", "Do it.")
    team.json("park", "bo")
    (bo.home / "claude").rename(bo.home / "away")
    stored = team.ada.send("bo", "Wake up.")
    [notice] = team.operator.inbox(wait=30)
    assert "'claude' was not found" in notice.text and "sisobus resume bo" in notice.text
    (bo.home / "away").rename(bo.home / "claude")
    assert json.loads(team.run("resume", "bo", "--json").stdout)["session"] == "s1"
    team.reaches(stored, "received")
