"""A team's own variables, which is where its secrets belong."""

import re

from dotenv import dotenv_values

from sisobus.config.home import Home
from sisobus.domain.errors import Refused

OWN = "SISOBUS_"
"""Agents are given no variable of the file that starts with this."""


class Confidential(str):
    """A value whose name says that it is a secret, however harmless it looks."""


def _values(home: Home, team: str) -> dict[str, str]:
    path = home.team_env(team)
    try:
        values = dotenv_values(path, encoding="utf-8-sig", interpolate=False)
    except UnicodeDecodeError as error:
        raise Refused("invalid_text", f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if any("\0" in f"{name}{value}" for name, value in values.items()):
        raise Refused("invalid_text", f"{path} holds a NUL character, which no variable can. Save it as plain UTF-8.")
    return {name: value for name, value in values.items() if value is not None}


def team_env(home: Home, team: str) -> dict[str, str]:
    return {name: value for name, value in _values(home, team).items() if not name.startswith(OWN)}


def readable_env(home: Home, team: str) -> dict[str, str]:
    """For those who must go on without it. A spawn says what is wrong with the file."""
    try:
        return team_env(home, team)
    except (Refused, OSError):
        return {}


def known_secrets(home: Home, team: str, strict: bool = True) -> list[str]:
    """Every value, for redaction. Text that is to leave must not go out while the file cannot be read."""
    try:
        named = re.compile(r"(?i)(?:KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)?|PWD|CREDENTIALS?)(?:_\d+)?$")
        return [Confidential(value) if named.search(name) else value for name, value in _values(home, team).items()]
    except (Refused, OSError):
        if strict:
            raise
        return []


def credential(home: Home, team: str, name: str, default: str = "") -> str:
    """One that sisobus itself needs, for an outside service."""
    values = _values(home, team)
    value = (values.get(OWN + name) or values.get(name) or "").strip() or default
    if not value:
        raise Refused(
            "missing_credential",
            f"{name} is not set. Add the line `{OWN}{name}=...` to {home.team_env(team)}. "
            "The prefix keeps it from the team's agents.",
        )
    if not (value.isascii() and value.isprintable()):
        raise Refused("missing_credential", f"{name} in {home.team_env(team)} has stray characters. Copy it again.")
    return value
