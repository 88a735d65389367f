from datetime import datetime, timedelta

from sisobus.domain.agents.roster import agent_under, lineage, works_for
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Record
from sisobus.domain.leases.commands import ListLeases, ReleaseLease, TakeLease
from sisobus.domain.leases.events import LeaseReleased, LeaseTaken
from sisobus.domain.leases.state import Lease
from sisobus.domain.names import ZERO, some
from sisobus.domain.paths import overlap, resolve
from sisobus.domain.registry import Context, Outcome, answers, decides
from sisobus.domain.state import State

MOST_LEASES = 2000


def of_others(name: str, state: State, now: datetime) -> list[Lease]:
    """An arm works inside its owner's leases."""
    own = works_for(name, state)
    return [lease for lease in state.leases if lease.until > now and lease.agent not in own]


def is_under(holder: str, name: str, state: State) -> bool:
    return name != ZERO and name in lineage(holder, state)


def leased(path: str, lease: Lease) -> Denied:
    return Denied(
        "path_leased",
        f"{lease.agent} has a lease on {lease.path} until {lease.until:%H:%M} UTC, which takes in {path}. "
        "Work elsewhere, or ask them to release it.",
    )


def _leases(outcome: Outcome) -> list[Lease]:
    return [Lease(path, event.agent, event.until) for event in outcome.events for path in event.paths]


@decides(TakeLease, _leases)
def take(command: TakeLease, state: State, context: Context) -> list[Record]:
    name = context.caller.name
    if not (paths := resolve(command.paths, name, state)):
        raise Refused("invalid_request", "Name the files, folders or patterns to lease.")
    for lease in of_others(name, state, context.at):
        for path in paths:
            if overlap(path, lease.path) and not is_under(lease.agent, name, state):
                raise leased(path, lease)
    if sum(lease.until > context.at for lease in state.leases) + len(paths) > MOST_LEASES:
        raise Denied("too_many_leases", f"The team is at its limit of {MOST_LEASES:,} leases. Lease a folder instead.")
    return [(LeaseTaken(name, paths, context.at + timedelta(minutes=command.minutes)), b"")]


@decides(ReleaseLease, lambda outcome: [path for event in outcome.events for path in event.paths])
def release(command: ReleaseLease, state: State, context: Context) -> list[Record]:
    name = context.caller.name
    if command.name not in (None, name):
        name = agent_under(context.caller, command.name or "", state, "release the leases of").name
    elif name not in state.agents:
        raise Refused("invalid_request", "Say whose leases to release, with --of NAME.")
    own, asked = [lease.path for lease in state.leases if lease.agent == name], resolve(command.paths, name, state)
    if strange := [path for path in asked if path not in own]:
        raise Refused("unknown_lease", f"{name} has no lease on {some(strange)}. See `sisobus lease list`.")
    return [(LeaseReleased(name, asked or tuple(own)), b"")] if own else []


@answers(ListLeases)
def list_leases(query: ListLeases, state: State, context: Context) -> list[Lease]:
    return [lease for lease in state.leases if lease.until > context.at]
