"""Names of teams, agents and tokens. They end up in Redis keys, file names and message headers."""

import re
from collections.abc import Collection, Iterable

from sisobus.domain.errors import Refused
from sisobus.domain.text import start_of

SYSTEM = "_system"
ZERO = "zero"
TOP = "top"
"""The team whose Agent Zero is the operator's own."""
TOP_ZERO = f"{TOP}/{ZERO}"
LOCAL = "local"
"""The host that was given no name."""
OPERATOR = "operator"
EVERYONE = "all"
BUS = "sisobus"
WORKER = "sisobus:worker"
OUTSIDE = "outside data"
"""Shown beside whatever text came from beyond this installation."""

NAME = r"[a-z0-9][a-z0-9_-]{0,47}"


def quoted(text: str) -> str:
    """Someone's input, made short and safe enough to repeat in an error."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def check_name(name: str, what: str) -> None:
    if not re.fullmatch(NAME, name):
        raise Refused(
            "invalid_name",
            f"{quoted(name)} is not a valid {what} name. Use 1 to 48 lower-case letters, digits, "
            "'-' or '_', starting with a letter or digit.",
        )


def check_agent_name(name: str) -> None:
    check_name(name, "agent")
    if name in (OPERATOR, EVERYONE, BUS):
        raise Refused("invalid_name", f"The name {name!r} is reserved by the bus. Choose another.")


def suggest(name: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches  # Only a refusal pays for this import.

    matches = get_close_matches(name[:100].lower(), list(known), n=1)
    return f" Did you mean {matches[0]!r}?" if matches else ""


def some(names: Iterable[str], most: int = 10) -> str:
    """A list that stays short however many there are."""
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most:,} more" if len(every) > most else "")


def first_line(text: str, most: int = 120) -> str:
    line = " ".join(start_of(text.strip(), most * 4).partition("\n")[0].split())
    return line if len(line) <= most else start_of(line, most - 3) + "..."


def check_known(name: str, known: Collection[str], code: str, what: str = "") -> None:
    if name not in known:
        listed = f"There are: {some(dict.fromkeys(known))}." if known else "team.yaml lists none."
        raise Refused(
            f"unknown_{code}", f"The team has no {what or code} {quoted(name)}.{suggest(name, known)} {listed}"
        )
