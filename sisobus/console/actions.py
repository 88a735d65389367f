"""From a form's fields to the command that it runs."""

import shlex
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import inspect

from sisobus.domain.catalogue import COMMANDS
from sisobus.domain.command import Command
from sisobus.domain.errors import Refused
from sisobus.domain.names import quoted

OFFERED = frozenset(
    {"send", "ack", "spawn", "park", "resume", "close", "team/pause", "team/resume"}
    | {"task/add", "task/assign", "task/done", "task/block", "task/reopen", "task/release", "task/drop"}
    | {"approve", "accept", "reject", "budget/raise", "dead-letters/retry", "intent/dismiss", "intent/restore"}
)
"""What the console has a form for. Nothing here makes a token, which would outlast the login."""


def _words(name: str, line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise Refused("invalid_request", f"Cannot split `{name}` into words: {error}. Check the quotes.") from error


def command_from(route: str, body: bytes | bytearray) -> Command[Any]:
    """A form has only text. An empty field is left out, and a list is written as a shell's words are."""
    if route not in OFFERED:
        raise Refused("unknown_route", f"The console has no action {quoted(route)}. Use the CLI.")
    declared = inspect.type_info(COMMANDS[route])
    assert isinstance(declared, inspect.StructType)
    try:
        form: Mapping[str, str] = msgspec.json.decode(body, type=dict[str, str])
        fields: dict[str, object] = {name: value for name, value in form.items() if value}
        if "key" not in fields:
            raise Refused("invalid_key", "An action needs a `key`, so that it can be repeated safely.")
        for field in declared.fields:
            if field.name in fields and isinstance(field.type, inspect.CollectionType):
                fields[field.name] = _words(field.name, form[field.name])
        if route == "send":
            fields["in_person"] = True
        command: Command[Any] = msgspec.convert(fields, COMMANDS[route], strict=False)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Refused("invalid_request", f"The form is not valid: {str(error)[:300]}. Correct it.") from error
    return command
