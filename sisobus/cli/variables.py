"""Handing variables of the operator's shell to a new team, whose agents get none unless they are in its env file."""

import os
import re
from collections.abc import Collection

import click

_FOR_A_MODEL = re.compile(r"(ANTHROPIC|OPENAI)_(API_KEY|AUTH_TOKEN|BASE_URL)|CLAUDE_CODE_OAUTH_TOKEN")


def check_names(context: click.Context, parameter: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        # What was given is not repeated, since it may be the secret itself.
        if not (re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and os.environ.get(name)):
            raise click.BadParameter("give only the name of a variable that is exported where this command runs.")
        if not os.environ[name].isprintable():
            raise click.BadParameter(f"{name} holds a line break, or something else that is not text. Set it again.")
    return names


def for_a_model(besides: Collection[str]) -> list[str]:
    return sorted(
        name for name, value in os.environ.items() if value and _FOR_A_MODEL.fullmatch(name) and name not in besides
    )


def copy(names: Collection[str], path: str) -> None:
    """By appending, which keeps the file's mode and what a person wrote. Of two lines for a name, the last counts."""
    quoted = {name: re.sub(r"[\\']", r"\\\g<0>", os.environ[name]) for name in names}
    with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "a", encoding="utf-8") as file:
        file.write("\n" * bool(file.tell()) + "".join(f"{name}='{value}'\n" for name, value in quoted.items()))
