"""What a command that runs a program takes from the caller's own process."""

import os
from typing import Any

from sisobus.domain.agents import commands as agents
from sisobus.domain.command import Command
from sisobus.domain.errors import Refused
from sisobus.domain.installation import commands as installation
from sisobus.domain.publishing import commands as publishing
from sisobus.domain.teams.state import Surroundings
from sisobus.domain.terminals import commands as terminals

LAUNCHES = (installation.NewTeam, agents.Spawn, terminals.NewTerminal, publishing.Publish, publishing.CheckPublish)


def _here() -> Surroundings:
    umask = os.umask(0o077)  # It can only be read by setting it.
    os.umask(umask)
    return Surroundings(os.path.expanduser("~"), os.environ.get("PATH", os.defpath), umask)


def _fill_launch(command: agents.Spawn | terminals.NewTerminal, here: Surroundings) -> None:
    try:
        if isinstance(command, agents.Spawn) and not command.cwd:
            command.here = os.getcwd()
        else:
            command.cwd = os.path.realpath(command.cwd)
    except FileNotFoundError as error:
        raise Refused("invalid_launch", "The current folder has been deleted. Name another with --cwd.") from error
    command.home, command.path = command.home or here.home, command.path or here.path
    command.umask = here.umask if command.umask is None else command.umask


def fill_from_here(command: Command[Any]) -> None:
    """An agent, or wrangler, gets the surroundings of whoever asked for it, never those of the hub."""
    here = _here()
    if isinstance(command, installation.NewTeam):
        command.surroundings = command.surroundings or here
    elif isinstance(command, (agents.Spawn, terminals.NewTerminal)):
        _fill_launch(command, here)
    elif isinstance(command, (publishing.Publish, publishing.CheckPublish)):
        command.folder = command.folder and os.path.realpath(command.folder)
        if isinstance(command, publishing.Publish):
            command.path = command.path or here.path
