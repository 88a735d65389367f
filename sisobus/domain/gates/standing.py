"""Whether an agent may act at all: its team's standing, stops, cut exchanges and its persona."""

from typing import Any

from sisobus.domain.agents.roster import lineage
from sisobus.domain.command import Ability, Caller, Write
from sisobus.domain.errors import Denied
from sisobus.domain.gates.state import Approval
from sisobus.domain.names import BUS, WORKER, ZERO
from sisobus.domain.restores.holds import refusal
from sisobus.domain.state import State
from sisobus.domain.teams.personas import persona_of, personas
from sisobus.domain.usage.stops import check_budget, spent_scope

_WHEN_DISSOLVED: tuple[str, ...] = ("ack", "inbox", "team/resume", "workspace/clean", "dead-letters/retry", "release")
_WHEN_DISSOLVED += ("subscription/take", "subscription/ack", "subscription/remove")
_DOING = {"edit": "change files", "run": "run commands", "spawn": "spawn or brief", "task": "add tasks"}


def stop_on(state: State, name: str) -> Approval | None:
    """What keeps this agent stopped. A stop on Agent Zero is one on the team."""
    for approval in state.gates.waiting.values():
        if approval.request.stops and approval.request.stops in lineage(name, state):
            return approval
    return None


def is_held(state: State, name: str) -> bool:
    """Then it is woken only by urgent mail, and is parked when it is idle."""
    return name in state.agents and bool(state.standing != "active" or stop_on(state, name) or spent_scope(state, name))


def stopped(approval: Approval, name: str) -> Denied:
    whom = "The team" if approval.request.stops == ZERO else name
    return Denied(
        "stopped",
        f"{whom} is stopped until the operator decides {approval.id} (`sisobus approve {approval.id}`). "
        "An agent should end its turn now.",
    )


def paused(team: str) -> str:
    return f"Team {team} is paused. `sisobus team resume --team {team}` takes it up again."


def check_active(state: State, name: str) -> None:
    """That work may be started by this caller."""
    if state.standing == "paused":
        raise Denied("team_paused", paused(state.team))
    if on_hold := refusal(state):
        raise on_hold
    if approval := stop_on(state, name if name in state.agents else ZERO):
        raise stopped(approval, name)
    check_budget(state, spent_scope(state, name))


def check_ability(name: str, ability: Ability, state: State) -> None:
    """An arm may do no more than its owner."""
    agent = state.agents.get(name)
    for bound in lineage(name, state)[: 2 if agent and agent.role == "arm" and agent.parent != ZERO else 1]:
        if (persona := persona_of(bound, state)) and ability not in personas(state.manifest)[persona].may:
            raise Denied(
                "not_in_persona",
                f"The {persona} persona may not {_DOING[ability]}. Leave that to another member, or report the need.",
            )


def check_standing(command: Write[Any], caller: Caller, state: State) -> None:
    if (
        state.standing == "dissolved"
        and caller.name not in (WORKER, BUS)
        and getattr(command, "route", "") not in _WHEN_DISSOLVED
    ):
        raise Denied(
            "team_dissolved",
            f"Team {state.team} was dissolved, and is kept for reading. `sisobus team resume` opens it again.",
        )
    if command.work == "starts":
        check_active(state, caller.name)
    elif command.work and (approval := stop_on(state, caller.name)):
        raise stopped(approval, caller.name)
    if command.needs:
        check_ability(caller.name, command.needs, state)


def cut_between(state: State, one: str, other: str) -> Approval | None:
    for approval in state.gates.waiting.values():
        if approval.request.kind == "exchange" and {approval.request.by, approval.request.subject} == {one, other}:
            return approval
    return None


def check_not_cut(state: State, sender: str, to: str) -> None:
    if state.gates.waiting and (cut := cut_between(state, sender, to)):
        raise Denied(
            "exchange_cut",
            f"You and {to} kept waking each other with no task changing, so {cut.request.reviewer} has been asked to "
            f"look ({cut.id}). Go on with your own work, or end your turn.",
        )
