"""One stuck pane delays no other. Nothing is timed: the others' work must end before the stuck work does."""

import os
import signal
import subprocess

from tests.support import tools
from tests.support.installation import StandIn
from tests.support.waiting import running, until


def test_a_host_that_hangs_holds_up_no_mail_spawn_or_close(own, new_team):
    stuck, other, socket = new_team(own), new_team(own), f"{own.home.run}/theirs"
    agents = [StandIn(own.folder / f"record-{n}") for n in range(6)]

    def theirs(*words):
        return subprocess.check_output([tools.tmux(), "-S", socket, *words], env=own.env, text=True).strip()

    for n, agent in enumerate(agents):
        pane = theirs("new-session", "-dPF", "#{pane_id}", *agent.command, "--lines")
        stuck.json("agent", "add", f"a{n}", "--pane", pane, "--socket", socket)
    server = int(theirs("display-message", "-p", "#{pid}"))
    try:
        os.kill(server, signal.SIGSTOP)
        sent = stuck.ada.send("all", "Held.")
        other.stand_in("zero", "--ack")
        other.ada.send("zero", "Through.", wait=30)
        other.operator.close_agent("lin")
        # Each wait for that host ends in a failed attempt. Six would have come first, had anything queued behind them.
        assert len(list(stuck.operator.log(sent.seq, "attempt.failed"))) < 4
        os.kill(server, signal.SIGCONT)
        until(lambda: [agent.texts() for agent in agents] == [["Held."]] * 6)
    finally:
        os.kill(server, signal.SIGCONT)
        theirs("kill-server")


def test_programs_that_ignore_term_get_their_time_together_and_hold_up_no_spawn(team, new_team):
    other = new_team(team.site)
    panes = [team.operator.spawn(f"a{n}", "command", ["sh", "-c", "trap '' TERM; exec cat"]).pane for n in range(4)]
    pids = [int(team.site.tmux("display-message", "-p", "-t", pane, "#{pane_pid}")) for pane in panes]
    with team.site.start("close", "--all", "--team", team.name) as closing:
        began = until(lambda: [e["seq"] for e in team.operator.log(type="attempt.began") if e["effect"] == "close"][3:])
        other.stand_in("zero")
        assert closing.wait(30) == 0 and not any(map(running, pids))
    removed = [entry["seq"] for entry in team.operator.log(type="agent.removed") if entry["agent"][1:].isdigit()]
    assert began[0] < min(removed)
