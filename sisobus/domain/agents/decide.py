"""Joining the team, and beginning a life."""

from sisobus.domain.agents.commands import AddAgent, Adopt, AgentToken, IssueToken, Resume, Spawn
from sisobus.domain.agents.events import AgentAdded, PaneOpened, SpawnRequested, SpawnSucceeded, TokenIssued
from sisobus.domain.agents.launch import launch_for, operating_text
from sisobus.domain.agents.roster import agent_named, agent_under
from sisobus.domain.agents.state import Agent
from sisobus.domain.command import Caller, Role
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Record
from sisobus.domain.messages.decide import brief_for
from sisobus.domain.names import ZERO, check_agent_name
from sisobus.domain.registry import Context, Outcome, decides
from sisobus.domain.state import State

_SPAWNS: dict[str, Role] = {"zero": "owner", "owner": "arm"}


def token_of(outcome: Outcome) -> AgentToken:
    return AgentToken(outcome.events[0].agent, outcome.token)


def _newcomer(name: str, role: Role | None, parent: str | None, state: State) -> AgentAdded:
    check_agent_name(name)
    above = agent_named(ZERO if parent is None else parent, state)
    if above.role == "arm":
        raise Refused("invalid_parent", f"{above.name} is an arm, and nothing works under an arm. Name an owner.")
    return AgentAdded(name, role or "owner", above.name)


def _check_between_lives(agent: Agent) -> None:
    if agent.state in ("starting", "running", "parking"):
        raise Refused(
            "agent_running",
            f"{agent.name} is already {agent.state}. Choose another name, or `sisobus close {agent.name}`.",
        )


def _member_for_a_life(command: Spawn | AddAgent, caller: Caller, state: State) -> Agent | AgentAdded:
    name, role, parent = command.name, command.role, command.parent
    if name in state.agents:
        agent = agent_under(caller, name, state, "spawn")
        _check_between_lives(agent)
        if role not in (None, agent.role) or parent not in (None, agent.parent):
            raise Refused("agent_exists", f"{name} has another role or parent. Leave those out, or close it first.")
        return agent
    if caller.role == "operator":
        return _newcomer(name, role, parent, state)
    below = _SPAWNS[caller.role]
    if role not in (None, below) or parent not in (None, caller.name):
        raise Denied("not_allowed", f"{caller.name} spawns only {below}s, under itself. Leave out role and parent.")
    return _newcomer(name, below, caller.name, state)


@decides(AddAgent, token_of)
def add_agent(command: AddAgent, state: State, context: Context) -> list[Record]:
    if command.name in state.agents:
        raise Refused(
            "agent_exists",
            f"Team {state.team} already has {command.name}. `sisobus agent token {command.name}` gives a token.",
        )
    return [
        (_newcomer(command.name, command.role, command.parent, state), b""),
        (TokenIssued(command.name, context.token_hash, cause=state.seq + 1), b""),
    ]


@decides(Adopt, token_of)
def adopt(command: Adopt, state: State, context: Context) -> list[Record]:
    member, name, found = _member_for_a_life(command.asked, context.caller, state), command.asked.name, command.found
    added = [member] if isinstance(member, AgentAdded) else []
    life = state.seq + len(added) + 1
    events = [
        *added,
        SpawnRequested(name, found.launch),
        PaneOpened(name, found.pane, cause=life),
        SpawnSucceeded(name, member.role, found.pane, found.conversation, cause=life),
        TokenIssued(name, context.token_hash, cause=life),
    ]
    return [(event, b"") for event in events]


@decides(IssueToken, token_of)
def issue_token(command: IssueToken, state: State, context: Context) -> list[Record]:
    agent = agent_named(command.name, state)
    return [(TokenIssued(agent.name, context.token_hash, command.rotate, cause=agent.life), b"")]


@decides(Spawn)
def spawn(command: Spawn, state: State, context: Context) -> list[Record]:
    member = _member_for_a_life(command, context.caller, state)
    records: list[Record] = [(member, b"")] if isinstance(member, AgentAdded) else []
    life = state.seq + len(records) + 1
    launch = launch_for(command, member.parent, life, context.caller, state)
    records.append((SpawnRequested(command.name, launch), operating_text(command.operating_model)))
    if command.brief is not None:
        records.append(brief_for(command.name, command.brief, life, state, context))
    return records


@decides(Resume)
def resume(command: Resume, state: State, context: Context) -> list[Record]:
    agent = agent_under(context.caller, command.name, state, "resume")
    if agent.state in ("starting", "running", "parking"):
        raise Refused("agent_running", f"{agent.name} is {agent.state}. Only a parked or gone agent is resumed.")
    if agent.launch is None or not agent.resumable:
        raise Refused("not_resumable", f"sisobus holds no conversation of {agent.name}. Use `sisobus spawn`.")
    return [(SpawnRequested(agent.name, agent.launch, agent.conversation), b"")]
