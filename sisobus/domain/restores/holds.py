"""What may not happen until the operator has looked at a log that went back.

Such a log lacks the outcomes of what was done since, so doing all that it says is owed could do it twice.
"""

from sisobus.domain.errors import Denied
from sisobus.domain.mirrors import MirrorKind
from sisobus.domain.state import State
from sisobus.domain.teams.commands import Need

HELD_MIRRORS: dict[MirrorKind, str] = {
    "plane": "bring Plane into line with this log",
    "export": "write the companion folder from this log",
    "publish": "publish the site as this log has it",
}
"""The page is not among them, since only the hub shows it."""


def is_on_hold(state: State, name: str = "") -> bool:
    """A hold covers every name in the team."""
    return state.restores.hold is not None


def _how_to_release(state: State) -> str:
    return f"sisobus release --team {state.team}"


def refusal(state: State) -> Denied | None:
    if (hold := state.restores.hold) is None:
        return None
    return Denied(
        "on_hold",
        f"Team {state.team} {hold.reason}, so nothing is started or sent out. The operator can see what waits with "
        f"`{_how_to_release(state)} --dry-run`, and let it go with `{_how_to_release(state)}`.",
    )


def hold_needs(state: State) -> list[Need]:
    hold = state.restores.hold
    return (
        [Need("other", f"All effects are held, since the team {hold.reason}", _how_to_release(state))] if hold else []
    )
