import shlex

import click

from sisobus.cli import machines
from sisobus.cli.main import cli
from sisobus.client.remote import parse
from sisobus.client.ssh import Server

PATHS_HERE = {
    "send-many",
    "intent capture",
    "cost",
    "render",
    "import",
    "browse cookies",
    "browse screenshot",
    "browse show",
}
PATHS_SENT = {"spawn", "term new", "publish", "lease take", "lease release"}
"""These send a path as it is, and refuse a relative one."""


def leaves(command, words=(), hidden=False):
    if not isinstance(command, click.Group):
        yield " ".join(words), command
        return
    for name in command.list_commands(None):
        if (found := command.get_command(None, name)) and (hidden or not found.hidden):
            yield from leaves(found, (*words, name), hidden)


def test_every_command_that_takes_a_path_has_a_machine_for_it():
    def takes_a_path(command):
        shown = [parameter.make_metavar(click.Context(command)).strip("[].") for parameter in command.params]
        return {"PATH", "FILE", "FILENAME", "DIR"}.intersection(shown)

    found = {name for name, command in leaves(cli) if takes_a_path(command)}
    assert found - {*machines.THERE, "gate serve"} == PATHS_HERE | PATHS_SENT


def test_the_table_names_real_commands_and_parameters():
    known = {name: {parameter.name for parameter in command.params} for name, command in leaves(cli, hidden=True)}
    for name, there in machines.THERE.items():
        assert {*there.paths, *there.only_with} <= known[name]
    for name in machines.IN_A_BROWSER:
        assert {"url", "logout"} <= known[name]


def test_every_word_for_the_servers_shell_is_quoted_and_no_backslash_is_between_quotes():
    words = ["=ls", "%self", "", "it's \\"]
    *_, destination, line = Server(parse("ssh://me@MyAlias/~/my%20data")).command(words)
    assert (destination, shlex.split(line)[-5:]) == ("me@MyAlias", ["--home=~/my data", *words])
    assert line.endswith(r"""'=ls' '%self' '' 'it'\''s '\\''""")
