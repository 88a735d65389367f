"""What a model reads about each tool, and the command that a call of one stands for."""

import os
from collections.abc import Callable
from functools import cache
from inspect import cleandoc
from typing import Any

import msgspec
from mcp import types

from sisobus.domain.command import Command, Write
from sisobus.domain.errors import Refused
from sisobus.domain.names import quoted, suggest
from sisobus.domain.tools import BY_NAME, SHARED, tool_of
from sisobus.hub import wire

_BOUNDS = ("pattern", "maxLength", "maxItems", "maximum")
_FILLED_IN = ("home", "path", "umask", "here", "in_person")
"""By the CLI, from where it is run. A model has no use for them."""


def _brief(shape: dict[str, Any]) -> dict[str, Any]:
    """Without bounds, blank defaults and `null`. A refusal names the bound, for the rare call that passes one."""
    if len(kinds := [kind for kind in shape.get("anyOf", ()) if kind != {"type": "null"}]) == 1:
        shape = kinds[0] | {"default": shape.get("default")}
    kept = {word: value for word, value in shape.items() if value and word not in _BOUNDS}
    return kept | ({"items": _brief(kept["items"])} if "items" in kept else {})


def _schema(name: str, *hidden: str) -> dict[str, Any]:
    command = BY_NAME[name]
    _, definitions = msgspec.json.schema_components([command])
    schema = definitions.pop(command.__name__)
    fields = {
        field: _brief(shape) for field, shape in schema["properties"].items() if field not in (*_FILLED_IN, *hidden)
    }
    schema = {"type": "object", "properties": fields, "required": schema["required"]}
    return schema | ({"$defs": definitions} if definitions else {})


def _line(name: str) -> str:
    schema = _schema(name, "team", "key")
    fields = ", ".join(field + "?" * (field not in schema["required"]) for field in schema["properties"])
    return f"{name}({fields}): {cleandoc(BY_NAME[name].__doc__ or '').splitlines()[0]}"


@cache
def describe(tool: str, names: tuple[str, ...], across_teams: bool) -> types.Tool:
    if tool in SHARED:
        description = "\n".join([f"{SHARED[tool]} Give one's name and its arguments.", *map(_line, names)])
        fields = {"command": {"type": "string"}, "arguments": {"type": "object"}}
        fields |= {"team": {"type": "string"}} if across_teams else {}
        schema = {"type": "object", "properties": fields, "required": ["command"]}
    else:
        description, schema = cleandoc(BY_NAME[tool].__doc__ or ""), _schema(tool, *(() if across_teams else ["team"]))
    # Writes keep the cautious defaults: a client may skip its permission prompt on the strength of a hint.
    hints = types.ToolAnnotations(read_only_hint=tool in BY_NAME and not issubclass(BY_NAME[tool], Write))
    return types.Tool(name=tool, description=description, input_schema=schema, annotations=hints)


class _Choice(msgspec.Struct, forbid_unknown_fields=True):
    command: str
    arguments: dict[str, Any] = {}
    team: str | None = None


def _misdirected(name: str, offered: dict[str, list[str]]) -> Refused:
    known = [one for names in offered.values() for one in names]
    if name in known:
        return Refused("unknown_tool", f"Call {name} through the tool `{tool_of(name)}`.")
    hint = "" if name in BY_NAME or name in SHARED else suggest(name, known)
    return Refused("unknown_tool", f"You have no command {quoted(name)}.{hint} Your tools are: {', '.join(offered)}.")


def command_for(
    tool: str, given: dict[str, Any], offered: Callable[[], dict[str, list[str]]], team: str | None
) -> Command[Any]:
    """One of another role's is left for `execute` to refuse, which puts that on the record."""
    name = tool
    if tool in SHARED:
        try:
            choice = msgspec.convert(given, _Choice)
        except msgspec.ValidationError as error:
            raise wire.invalid_request(str(error)) from error
        name, given, team = choice.command, choice.arguments, choice.team or team
    # Or a tool that is approved ahead would be a way around the prompt for one that is not.
    if name not in BY_NAME or tool_of(name) != tool:
        raise _misdirected(name, offered())
    try:
        command = wire.decode(BY_NAME[name].route, wire.encode({"team": team} | given))
    except Refused as error:
        usage = f"{cleandoc(BY_NAME[name].__doc__ or '')}\n{wire.encode(_schema(name, 'team')).decode()}"
        raise Refused(error.code, f"{error}\n{usage}" if tool in SHARED else error.message) from error
    if isinstance(command, Write) and command.key is None:
        command.key = os.urandom(12).hex()
    return command
