"""Where in the console each of `Status.needs_operator` is met. A need ends in the command that meets it."""

import re

from sisobus.console.address import Address
from sisobus.domain.teams.commands import Status

_DECISIONS = ("approve", "accept", "budget")


def _parts(need: str) -> tuple[str, ...]:
    """Its words, and the verb and the arguments of its command."""
    found = re.fullmatch(r"(.*): `sisobus (\S+) ?([^`]*)`", need, re.DOTALL)
    return found.groups() if found else (need, "", "")


def placed(team: str, need: str) -> tuple[str, str | None]:
    """Where a view does what the command would, the words without it, and that view."""
    at = Address(team)
    words, verb, rest = _parts(need)
    places = {
        **dict.fromkeys(_DECISIONS, at.to("approvals")),
        **dict.fromkeys(("attach", "resume"), at.to("agent", id=rest)),
        "dead-letters": at.to("dead-letters"),
        "task": at.to("tasks", status="failed"),
        "inbox": at.to("inbox"),
    }
    return (words, places[verb]) if verb in places else (need, None)


def decisions(status: Status) -> int:
    return sum(verb in _DECISIONS for _, verb, _ in map(_parts, status.needs_operator))


def jobs_to_accept(status: Status) -> dict[str, str]:
    """Each job, and its agent."""
    return {job: words.partition(" ")[0] for words, verb, job in map(_parts, status.needs_operator) if verb == "accept"}
