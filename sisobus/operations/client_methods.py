"""The source of `client/methods.py`. It is written out because a type checker sees no method made at run time."""

import re
from collections import Counter
from typing import Any

import click

from sisobus.domain.catalogue import PUBLIC
from sisobus.domain.command import Command
from sisobus.domain.messages.commands import Ack

_OPENING = '''"""The methods of both clients. `make schemas` writes this file from the commands' declarations."""

from sisobus.client.method import Method, ack_of
'''


def name_of(command: type[Command[Any]]) -> str:
    return vars(command).get("method") or re.sub(r"(?<=.)(?=[A-Z])", "_", command.__name__).lower()


def _alias(module: str) -> str:
    return module.removeprefix("sisobus.domain.").replace(".", "_")


def source() -> str:
    [(name, count)] = Counter(map(name_of, PUBLIC.values())).most_common(1)
    if count > 1:
        raise click.ClickException(f"{count} commands would be the method `{name}`. Give one another `method`.")
    lines = []
    for module in sorted({command.__module__ for command in PUBLIC.values()}):
        package, _, last = module.rpartition(".")
        lines.append(f"from {package} import {last} as {_alias(module)}")
    lines.append("\n\nclass Methods:")
    for command in sorted(PUBLIC.values(), key=name_of):
        maker = "ack_of" if command is Ack else f"{_alias(command.__module__)}.{command.__name__}"
        lines.append(f"    {name_of(command)} = Method({maker})")
    return _OPENING + "\n".join(lines) + "\n"
