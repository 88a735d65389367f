"""Whom a budget has stopped."""

from sisobus.domain.agents.roster import jobs_of
from sisobus.domain.errors import Denied
from sisobus.domain.state import State
from sisobus.domain.usage.state import DAY, Meter


def meter_of(name: str, state: State) -> Meter | None:
    return state.usage.meters.get(state.agents[name].added) if name in state.agents else None


def tasks_of(name: str, state: State) -> list[str]:
    """The one that it is working on comes first."""
    jobs = sorted(jobs_of(name, state), key=lambda job: job.handoff is not None)
    meter = meter_of(name, state)
    claimed = state.board.open.get(meter.task or "") if meter else None
    return [
        *[job.order.task for job in jobs if job.order.task],
        *([claimed.id] if claimed and claimed.assignee == name else []),
    ]


def scopes_over(name: str, state: State) -> list[str]:
    return [DAY, f"agent:{name}", *[f"task:{id}" for id in tasks_of(name, state)[:1]]]


def spent_scope(state: State, name: str) -> str | None:
    """The budget that keeps this agent stopped."""
    if not state.usage.stops:
        return None
    over = scopes_over(name, state)  # Letting go of its task does not free one that was told to stop.
    return next((scope for scope, stop in state.usage.stops.items() if scope in over or name in stop.told), None)


def whose(scope: str) -> str:
    kind, _, name = scope.partition(":")
    return {DAY: "the team's day", "task": f"task {name}"}.get(kind, name)


def how_to_raise(scope: str) -> str:
    kind, _, name = scope.partition(":")
    return "sisobus budget raise" + (f" --{kind} {name}" if name else "")


def check_budget(state: State, scope: str | None) -> None:
    if scope in state.usage.stops and scope:
        raise Denied(
            "over_budget",
            f"The budget of {whose(scope)} is used up. That work waits until the operator runs "
            f"`{how_to_raise(scope)}`.",
        )


def check_has_room(name: str, state: State) -> None:
    if (meter := meter_of(name, state)) and meter.full and meter.role != "zero":
        raise Denied(
            "context_full",
            f"{name} holds {meter.context:,} tokens, which is past `limits.context_tokens`, so it takes no more "
            "briefs. Accept its handoff or close it, and brief a successor.",
        )


def is_to_restart(name: str, state: State) -> bool:
    meter = meter_of(name, state)
    return meter is not None and meter.role == "zero" and meter.saved
