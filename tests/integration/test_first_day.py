"""What a newcomer is told, and given, on the way to a first report."""

import os
import re
import shlex

import pytest

from sisobus.cli import contents
from sisobus.cli.main import cli
from sisobus.config.team_env import team_env

KEY = r"""it's a \\ "key" # $HOME é\n"""


def at_a_terminal(site, *words, typed=b"", **how):
    ours, theirs = os.openpty()
    with open(ours, "wb", buffering=0) as keyboard, open(theirs) as terminal:
        keyboard.write(typed)
        return b"".join(site.start(*words, stdin=terminal, **how).communicate(timeout=60)).decode()


def test_help_names_every_command_once_and_is_short(shared):
    shown = [name for name in cli.list_commands(None) if not cli.get_command(None, name).hidden]
    assert sorted(" ".join(contents.SUBJECTS.values()).split()) == sorted(shown)
    help = shared.run("--help").stdout
    assert len(help.splitlines()) < 40 and shared.run("-h").stdout == shared.run("help").stdout == help


def test_help_explains_a_command_and_never_runs_it(team):
    assert "--pane-host" in team.site.run("help", "team", "new").stdout
    assert team.site.run("help", "report", "--", "--team", team.name).stdout.startswith("Usage: sisobus report")
    team.json("send", "ada", "-hello")
    assert [message.text for message in team.ada.inbox()] == ["-hello"]
    assert "`sisobus down` stops the hub" in team.site.run("stop").stderr


def test_a_named_variable_reaches_the_teams_private_file_and_nothing_else(shared):
    env = {"MY_KEY": KEY, "OPENAI_API_KEY": "not-asked-for"}
    done = shared.run("team", "new", "keyed", "--env", "MY_KEY", env=env)
    path = shared.home.team_env("keyed")
    assert team_env(shared.home, "keyed") == {"MY_KEY": KEY} and os.stat(path).st_mode & 0o777 == 0o600
    assert "do not get OPENAI_API_KEY" in done.stderr and path in done.stderr
    assert "$HOME" not in done.stdout + done.stderr + shared.run("log", "--json", "--team", "keyed").stdout


@pytest.mark.parametrize("given", ["UNSET", "MY_KEY=hunter2"])
def test_a_variable_that_is_not_there_makes_no_team(shared, given):
    assert "hunter2" not in shared.refusal("team", "new", "unkeyed", "--env", given, exit=2)["message"]
    assert "unkeyed" not in [one.team for one in shared.client().list_teams()]


@pytest.mark.parametrize(("answer", "copied"), [("y", {"ANTHROPIC_API_KEY": KEY}), ("", {})])
def test_a_person_is_asked_before_a_models_key_is_copied(shared, answer, copied):
    typed, env = f"{answer}\n".encode(), {"ANTHROPIC_API_KEY": KEY}
    assert "Copy ANTHROPIC_API_KEY" in at_a_terminal(shared, "team", "new", f"asked{answer}", typed=typed, env=env)
    assert team_env(shared.home, f"asked{answer}") == copied


def test_the_way_to_try_agent_zero_again_keeps_its_folder(shared, tmp_path):
    folder = str(tmp_path / "not here")
    said = shared.refusal("team", "new", "again", "--zero", "pi", "--cwd", folder)["message"]
    again = shlex.split(re.search(r"To try again: `(.*)`", said)[1])
    assert again == ["sisobus", "spawn", "zero", "--harness", "pi", "--cwd", folder, "--team", "again"]


def test_a_person_is_told_that_reading_mail_does_not_clear_it(team):
    team.zero.report("Done.")
    assert "sisobus ack" in at_a_terminal(team.site, "inbox", "--team", team.name)
    assert team.run("inbox").stderr == ""
