"""The commands that are also MCP tools."""

from typing import Any

from sisobus.domain.catalogue import COMMANDS
from sisobus.domain.command import Command

TOOLS: dict[str, type[Command[Any]]] = {
    route.replace("/", "_").replace("-", "_"): command for route, command in sorted(COMMANDS.items()) if command.tool
}


def tools_for(role: str) -> dict[str, type[Command[Any]]]:
    """The tools that a caller with this role may use, by name."""
    return {name: command for name, command in TOOLS.items() if role in command.allowed}


def harmless_for(role: str) -> list[str]:
    """What a harness lets this role do without asking. With a space for `_`, a tool's name is its CLI command."""
    return [name for name, command in tools_for(role).items() if command.harmless]
