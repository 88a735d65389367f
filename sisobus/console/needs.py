"""Where in the console each of `Status.needs_operator` is met."""

from sisobus.console.address import Address
from sisobus.domain.teams.commands import Need, Status

_DECISIONS = ("approval", "handoff", "budget")


def placed(team: str, need: Need) -> tuple[str, str | None]:
    """Where a view does what its command would, its words without the command, and that view."""
    at = Address(team)
    places = {
        **dict.fromkeys(_DECISIONS, at.to("approvals")),
        **dict.fromkeys(("agent", "crash_loop"), at.to("agent", id=need.agent)),
        "dead_letters": at.to("dead-letters"),
        "tasks": at.to("tasks", status="failed"),
        "mail": at.to("inbox"),
    }
    return (need.text, places[need.kind]) if need.kind in places else (str(need), None)


def decisions(status: Status) -> int:
    return sum(need.kind in _DECISIONS for need in status.needs_operator)
