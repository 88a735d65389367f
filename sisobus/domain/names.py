"""Names of teams, agents and tokens. They end up in Redis keys, file names and message headers."""

import re
from collections.abc import Iterable

from sisobus.domain.errors import Refused

SYSTEM = "_system"
ZERO = "zero"
OPERATOR = "operator"
EVERYONE = "all"
BUS = "sisobus"
WORKER = "sisobus:worker"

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
