"""Ending a life: parking it, and closing the agent."""

from sisobus.domain.agents.commands import Close, Park
from sisobus.domain.agents.events import AgentClosed, AgentRemoved, ParkRequested
from sisobus.domain.agents.roster import agent_under, children, is_above
from sisobus.domain.agents.state import Agent
from sisobus.domain.command import Caller
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Refused
from sisobus.domain.event import Record
from sisobus.domain.gates.standing import stop_on, stopped
from sisobus.domain.messages.decide import bounce
from sisobus.domain.messages.queries import unread
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State
from sisobus.domain.turns.waits import end_waits_on
from sisobus.domain.usage.stops import check_budget


@decides(Park)
def park(command: Park, state: State, context: Context) -> list[Record]:
    agent = agent_under(context.caller, command.name, state, "park")
    if not agent.resumable:
        raise Refused(
            "not_resumable",
            f"Only an agent that sisobus spawned in claude, codex or pi can be resumed, so {agent.name} cannot be "
            f"parked. `sisobus close {agent.name}` ends it.",
        )
    if agent.state in ("starting", "gone"):
        raise Refused("not_parked", f"{agent.name} is {agent.state}. Only a running agent can be parked.")
    asked_before = agent.state != "running" or agent.park_request is not None
    return [] if asked_before else [(ParkRequested(agent.name), b"")]


def _to_close(command: Close, caller: Caller, state: State) -> list[Agent]:
    if command.all == (command.name is not None):
        raise Refused("invalid_request", "Name the agent to close, or ask for all of them, but not both.")
    if command.name is None:
        return [a for a in state.agents.values() if a.state != "closing" and is_above(caller, a, state)]
    agent = agent_under(caller, command.name, state, "close")
    if below := [other.name for other in children(agent.name, state)]:
        raise Refused(
            "has_children",
            f"{agent.name} still has {', '.join(below)} under it. Close those first, or all with `close --all`.",
        )
    return [agent]


def close_agents(draft: Draft, agents: list[Agent], closer: str) -> None:
    state, leaving = draft.state, {agent.name for agent in agents}
    for agent in agents:
        name = agent.name
        closed = draft.add(AgentClosed(name))
        draft.extend(end_waits_on(name, "it was closed", closed, state, spare={*leaving, closer}))
        draft.extend(bounce(name, unread(state, name).values(), f"{name} was closed", closed, state, leaving))
        if agent.launch is None and not agent.has_terminals:
            draft.add(AgentRemoved(name, cause=closed))


@decides(Close)
def close(command: Close, state: State, context: Context) -> list[Record]:
    agents = _to_close(command, context.caller, state)
    for agent in agents if context.caller.role != "operator" else ():
        if approval := stop_on(state, agent.name):  # Closing it would take the decision from the operator.
            raise stopped(approval, agent.name)
        check_budget(state, f"agent:{agent.name}")  # A namesake would start from nothing.
    close_agents(draft := Draft(state, context), agents, context.caller.name)
    return draft.records
