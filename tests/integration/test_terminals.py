import os
import sys
from pathlib import Path

import pytest

from tests.support.waiting import running, until


@pytest.fixture(autouse=True)
def _pruned_afterwards(team):
    yield
    team.json("term", "prune", "--idle-minutes", "0")


def test_a_shell_takes_commands_once_and_keeps_apart_from_the_agents_server(team, tmp_path):
    made = team.json("term", "new", "work", "--cwd", tmp_path, "--key", "k")
    assert team.json("term", "new", "work", "--cwd", tmp_path, "--key", "k")["name"] == "work"
    assert team.refusal("term", "new", "work")["code"] == "terminal_exists"
    for _ in range(2):
        team.json(
            "term", "send", "work", "echo x >>count; nohup sleep 600 >/dev/null 2>&1 & echo $! >pid;", "--key", "s"
        )
    team.json("term", "send", "work", "sleep 600")
    team.json("term", "send", "work", "--press", "C-c")
    until(
        lambda: (
            team.json("term", "send", "work", "echo $((6 * 7))") and "42" in team.run("term", "capture", "work").stdout
        )
    )
    assert (tmp_path / "count").read_text() == "x\n" and until(lambda: "42" in Path(made["log"]).read_text())
    assert "work" not in team.site.tmux("list-sessions")
    assert "Did you mean 'work'" in team.refusal("term", "capture", "wrok")["message"]
    team.json("term", "kill", "work")
    assert not running(int((tmp_path / "pid").read_text()))
    assert team.json("term", "list") == [] and not os.path.exists(made["log"])


def test_the_log_is_bounded_and_keeps_the_end_and_the_exit_status(team):
    program = "for n in range(60_000): print(n, 'x' * 70)\nraise SystemExit(3)"
    log = Path(team.json("term", "new", "noisy", "--", sys.executable, "-c", program)["log"])
    until(lambda: team.json("term", "list")[0]["exit_status"] == 3)
    until(lambda: log.exists() and "59999 x" in log.read_text())
    assert 1 << 20 <= sum(path.stat().st_size for path in log.parent.iterdir()) < (2 << 20) + (1 << 17)
    assert team.json("term", "capture", "noisy", "--lines", "1")["text"].startswith("59999 x")
    assert team.refusal("term", "send", "noisy", "more")["code"] == "terminal_ended"


def test_only_idle_terminals_are_pruned(team):
    team.json("term", "new", "quiet", "--", "sleep", "600")
    team.json("term", "new", "chatty", "--", "sh", "-c", "while sleep 0.1; do echo tick; done")
    assert team.json("term", "prune") == []
    pruned = until(lambda: team.json("term", "prune", "--idle-minutes", "0.05"))
    assert [[one["name"] for one in found] for found in (pruned, team.json("term", "list"))] == [["quiet"], ["chatty"]]


def test_an_agent_needs_the_manifests_leave_and_its_terminal_speaks_as_it_and_ends_with_it(team):
    team.stand_in("bo")
    bo = {"token": team.operator.agent_token("bo").token}
    assert "agents_run_programs" in team.refusal("term", "new", "mine", **bo)["message"]
    team.apply("agents_run_programs: true")
    team.json("term", "new", "theirs")
    script = "sisobus report With.; env -u SISOBUS_TOKEN sisobus report Without.; echo $$; exec sleep 600"
    team.json("term", "new", "mine", "--", "sh", "-c", script, **bo)
    until(lambda: [(mail.sender, mail.text) for mail in team.zero.inbox()] == [("bo", "With."), ("bo", "Without.")])
    assert [one["name"] for one in team.json("term", "list", **bo)] == ["mine"]
    assert team.refusal("term", "send", "theirs", "id", **bo)["code"] == "unknown_terminal"
    pid = until(lambda: (last := team.json("term", "capture", "mine", "--lines", "1")["text"]).isdigit() and int(last))
    team.json("close", "bo")
    assert not running(pid)


def test_a_key_never_touches_a_later_terminal_or_covers_other_text(team):
    team.json("term", "new", "t", "--key", "new", "--", "cat")
    team.json("term", "send", "t", "one", "--key", "send")
    assert team.refusal("term", "send", "t", "two", "--key", "send")["code"] == "key_reused"
    team.json("term", "kill", "t", "--key", "kill")
    assert team.refusal("term", "new", "t", "--key", "new", "--", "cat")["code"] == "key_reused"
    team.json("term", "new", "t", "--", "cat")
    team.json("term", "kill", "t", "--key", "kill")
    assert [one["running"] for one in team.json("term", "list")] == [True]


def test_closing_an_agent_that_has_no_pane_ends_its_terminals(team):
    team.apply("agents_run_programs: true")
    team.json("term", "new", "server", "--", "sleep", "600", token=team.tokens["lin"])
    team.json("close", "lin")
    assert team.json("term", "list") == []
