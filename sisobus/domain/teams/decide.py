from datetime import timedelta

from sisobus.domain.agents.events import AgentAdded
from sisobus.domain.errors import Denied
from sisobus.domain.event import Record
from sisobus.domain.names import ZERO
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State
from sisobus.domain.teams.commands import FoundTeam
from sisobus.domain.teams.events import CommandRefused, TeamFounded

REFUSAL_PAUSE = timedelta(minutes=1)
"""An agent that loops on a refused command must not fill the log."""


def refusal_key(actor: str, command: str, code: str) -> str:
    return f"{actor} {command} {code}"


@decides(FoundTeam)
def found(command: FoundTeam, state: State, context: Context) -> list[Record]:
    if state.seq:
        return []  # An earlier `team new` got this far before the hub died.
    return [(TeamFounded(state.team), b""), (AgentAdded(ZERO, "zero", None, cause=1), b"")]


def record_refusal(route: str, denied: Denied, state: State, context: Context) -> list[Record]:
    last = state.refusals.get(refusal_key(context.caller.name, route, denied.code))
    if last is not None and context.at - last < REFUSAL_PAUSE:
        return []
    return [(CommandRefused(route, denied.code), b"")]
