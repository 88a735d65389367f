"""The manual's tables of events, commands and settings, made from their declarations."""

import ast
import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
from msgspec import structs

from sisobus.config.settings import Settings
from sisobus.domain.catalogue import EVENT_TYPES, PUBLIC
from sisobus.domain.command import WORKERS
from sisobus.domain.messages.events import Mail
from sisobus.operations.client_methods import name_of

Row = Sequence[str]

_PLACE = re.compile(
    r"(<!-- `make schemas` writes .*? -->\n).*?(<!-- End of what `make schemas` writes. -->)", re.DOTALL
)


def _subject(kind: type[Any]) -> str:
    return kind.__module__.split(".")[2]


def _described(name: str, docstring: str | None) -> str:
    if not docstring:
        raise click.ClickException(f"{name} has no docstring, and the manual is made from it. Give it one.")
    return docstring


def _events() -> Iterator[Row]:
    for name, kind in sorted(EVENT_TYPES.items()):
        mail = f" The body is mail of the kind `{kind.kind}`." if issubclass(kind, Mail) else ""
        yield f"`{name}`", _subject(kind), _described(name, kind.__doc__) + mail


def _commands() -> Iterator[Row]:
    for route, command in PUBLIC.items():
        own = [field for field in structs.fields(command) if field.name not in ("team", "key")]
        fields = ", ".join(f"**{field.name}**" if field.required else field.name for field in own)
        roles, does = ", ".join(sorted(command.allowed - WORKERS)), _described(route, command.__doc__).split("\n\n")[0]
        yield f"`{route}`", f"`{name_of(command)}`", fields, roles, does


def _settings() -> Iterator[Row]:
    # pydantic can read these docstrings too, but would then parse the source at each start of the hub.
    [model] = ast.parse(inspect.getsource(Settings)).body
    docstrings = {
        ast.unparse(field.target): ast.literal_eval(below.value)
        for field, below in pairwise(ast.iter_child_nodes(model))
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }
    for name, field in Settings.model_fields.items():
        default = int(field.default) if isinstance(field.default, bool) else field.default
        shown = "" if default is None else f"`{default}`"
        yield f"`SISOBUS_{name.upper()}`", shown, _described(f"Settings.{name}", docstrings.get(name))


def _table(heads: Row, rows: Iterable[Row]) -> str:
    lines = [" | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) for row in (heads, *rows)]
    head, *body = (f"| {line} |\n" for line in lines)
    return head + "|---" * len(heads) + "|\n" + "".join(body)


def _with(table: str, page: Path) -> str:
    text, places = _PLACE.subn(lambda found: f"{found[1]}\n{table}\n{found[2]}", page.read_text())
    if places != 1:
        raise click.ClickException(f"{page} needs one pair of `make schemas` comments for its table. Put them back.")
    return text


def pages(docs: Path) -> dict[Path, str]:
    """Each page as it should be. What stands outside its pair of comments is kept."""
    tables = {
        "events.md": _table(("Type", "Subject", "What happened"), _events()),
        "api.md": _table(("Route", "Method", "Fields", "For", "What it does"), _commands()),
        "configuration.md": _table(("Variable", "Default", "Meaning"), _settings()),
    }
    return {docs / name: _with(table, docs / name) for name, table in tables.items()}
