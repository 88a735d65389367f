"""Workers die, jobs vanish or run twice, and tmux fails. A script in front of the real tmux makes the faults."""

import os
import signal
from pathlib import Path

import pytest
from rq import Queue
from rq.job import Job
from rq.serializers import JSONSerializer

from sisobus.hub.queues import queue_name
from tests.support import tools
from tests.support.installation import Installation
from tests.support.waiting import running, until

# The file `fault` holds when to strike and at which tmux command. Striking uses it up.
TMUX = """#!/bin/sh
here=$(dirname "$0"); read -r when command 2>/dev/null <"$here/fault"
case " $* " in *" ${{command:-none}} "*) ;; *) exec {real} "$@" ;; esac
case $when in
  fail) echo "the disk is on fire" >&2; exit 1 ;;
  before) rm "$here/fault"; kill -9 $PPID ;;
  during) rm "$here/fault"; kill -9 $PPID; exec {real} "$@" ;;
  after) rm "$here/fault"; {real} "$@"; kill -9 $PPID ;;
  late) rm "$here/fault"; kill -9 $PPID; until [ -e "$here/go" ]; do sleep 0.05; done
        {real} "$@" >/dev/null 2>&1; touch "$here/went" ;;
esac
"""

pytestmark = pytest.mark.xdist_group("effects")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("effects")
    script = folder / "bin/tmux"
    script.parent.mkdir()
    script.write_text(TMUX.format(real=tools.tmux()))
    script.chmod(0o755)
    with Installation(folder, PATH=f"{script.parent}:{os.environ['PATH']}", SISOBUS_MAX_ATTEMPTS="3") as site:
        site.json("up")
        yield site


@pytest.fixture
def team(site, new_team):
    """Each test begins as the first does: with no fault, no pane and no tmux server."""
    team = new_team(site)
    team.fault = site.folder / "bin/fault"
    yield team
    team.fault.unlink(missing_ok=True)
    team.operator.close_agent(all=True)
    server = site.tmux("display-message", "-p", "#{pid}")
    site.tmux("kill-server")
    until(lambda: not (server and running(int(server))))


def settle(team, zero):
    """Mail goes in order, so once this has arrived, any repeat of earlier mail would have too."""
    last = team.ada.report("The last.")
    until(lambda: last.id in zero.ids() and team.ada.message(last.id).status == "sent")
    return zero.ids()[:-1]


def test_scenario_4_a_worker_killed_at_any_step_submits_each_message_once(team):
    zero, ids = team.stand_in("zero"), []
    # The paste and its Enter are one step of the tmux server: `during` kills the worker as that step starts.
    for fault in ("before load-buffer", "after load-buffer", "before if-shell", "during if-shell", "after if-shell"):
        team.fault.write_text(f"{fault}\n")
        ids.append(team.ada.report(f"Killed {fault}.").id)
        until(lambda: team.ada.message(ids[-1]).status == "sent", seconds=10)
        assert not team.fault.exists()
        until(lambda: ids[-1] in zero.ids())  # Submitted, not sitting in the box.
    assert settle(team, zero) == ids
    assert not any("repeat" in line for line in zero.lines())


def test_the_tmux_client_of_a_dead_worker_cannot_type_late(team):
    zero = team.stand_in("zero")
    team.fault.write_text("late if-shell\n")
    stored = team.ada.report("Once.")
    until(zero.ids)
    team.fault.with_name("go").touch()
    until(team.fault.with_name("went").exists)
    assert settle(team, zero) == [stored.id]


@pytest.mark.parametrize("fault", ["before new-session", "after new-session"])
def test_a_worker_killed_in_a_spawn_leaves_one_pane(team, fault):
    team.fault.write_text(f"{fault}\n")
    zero = team.stand_in("zero")
    assert not team.fault.exists()
    assert team.site.tmux("list-panes", "-aF", "#{pane_id}").split() == [zero.pane]
    assert settle(team, zero) == []


def test_scenario_21_a_deleted_job_still_happens_once_and_a_finished_one_not_twice(team):
    zero, redis = team.stand_in("zero"), team.site.redis()
    queue, patient = (
        Queue(queue_name(lane, "local"), redis, serializer=JSONSerializer) for lane in ("delivery", "patient")
    )

    def has_a_job():
        keys = redis.scan_iter("rq:job:*", _type="hash")
        return any(repr(team.name).encode() in (redis.hget(key, "description") or b"") for key in keys)

    until(lambda: not has_a_job())  # A spawn returns before its job ends, and no other is sent until then.
    workers = team.site.pids("worker")
    for pid in workers:
        os.kill(pid, signal.SIGSTOP)
    redis.client_kill_filter(_type="normal")  # Or Redis would hand the job to a stopped worker's open request.
    stored = team.ada.report("Precious text.")
    [job] = until(lambda: queue.jobs + patient.jobs)  # The second after a spawn that was slow.
    assert has_a_job()
    assert b"Precious" not in b"".join(redis.hvals(job.key)) and list(job.args) == [team.name, "deliver", "zero"]
    job.delete()
    for pid in workers:
        os.kill(pid, signal.SIGCONT)
    until(lambda: team.ada.message(stored.id).status == "sent", seconds=10)

    before = team.seq()
    again = queue.enqueue(job.func_name, *job.args)
    until(lambda: Job.fetch(again.id, redis, serializer=JSONSerializer).is_finished)
    assert team.seq() == before
    assert settle(team, zero) == [stored.id]


def test_what_keeps_failing_becomes_a_dead_letter_that_the_operator_hears_of_and_retries(team):
    zero = team.stand_in("zero")
    team.fault.write_text("fail load-buffer\n")
    stored = team.ada.report("Stuck.")
    [notice] = team.operator.inbox(wait=30)
    assert "the disk is on fire" in notice.text and "dead-letters retry deliver:zero" in notice.text
    [letter] = team.json("dead-letters")
    assert (letter["id"], letter["attempts"]) == ("deliver:zero", 3)
    assert team.ada.message(stored.id).status == "stored" and team.run("doctor").returncode == 1
    team.fault.unlink()
    team.json("dead-letters", "retry", letter["id"])
    assert settle(team, zero) == [stored.id] and team.json("dead-letters") == []


def test_a_pane_id_that_tmux_hands_out_again_gets_none_of_the_old_mail(team):
    zero = team.stand_in("zero")
    team.site.json("down")
    team.site.tmux("kill-server")
    stranger = Path(team.site.folder, "stranger")
    until(lambda: team.site.tmux("new-session", "-dPF", "#{pane_id}", f"cat >{stranger}").strip() == zero.pane)
    stored = team.json("send", "zero", "Private.")
    until(lambda: zero.ids() == [stored["id"]])  # In its next life.
    assert until(stranger.exists) and not stranger.read_text()


def test_a_host_that_refuses_a_pane_fails_the_spawn_at_once(team):
    team.fault.write_text("fail new-session\n")
    error = team.refusal("spawn", "bo", "--harness", "command", "--", "cat")
    assert (error["code"], "the disk is on fire" in error["message"]) == ("spawn_failed", True)
    assert len(list(team.operator.log(type="attempt"))) == 1
