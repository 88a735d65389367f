"""Paths for a hub on another machine, where this one's folders, HOME and PATH mean nothing."""

from typing import Any

from sisobus.domain.command import Command
from sisobus.domain.errors import Refused
from sisobus.domain.names import quoted


def path_there(path: str) -> str:
    if not path.startswith("/"):
        raise Refused(
            "relative_path",
            f"The hub is on another machine, and {quoted(path)} would be a path there. Give it in full, from /.",
        )
    return path


def check_from_afar(command: Command[Any]) -> None:
    """A command that runs a program. It gets the HOME and PATH with which its team was made."""
    if command.route == "team/new" and getattr(command, "surroundings", None) is None:
        raise Refused(
            "not_local",
            "A team keeps the HOME and PATH of its hub's machine. Give them as `surroundings`, or run "
            "`sisobus team new` there or over ssh://.",
        )
    for path in filter(None, (getattr(command, "cwd", ""), getattr(command, "folder", ""))):
        path_there(path)
