from sisobus.domain.agents.commands import AddAgent, AgentToken, Close, IssueToken, Spawn
from sisobus.domain.agents.events import AgentAdded, AgentClosed, AgentRemoved, SpawnRequested, TokenIssued
from sisobus.domain.agents.roster import agent_named, agent_under
from sisobus.domain.agents.state import Launch
from sisobus.domain.command import Role
from sisobus.domain.errors import Refused
from sisobus.domain.event import Record
from sisobus.domain.messages.decide import bounce, brief_for
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import ZERO, check_agent_name
from sisobus.domain.registry import Context, Outcome, decides
from sisobus.domain.state import State

LAUNCH_BYTES = 64 * 1024
"""A launch is held in the state and in every snapshot. Long text belongs in the brief."""


def _token(outcome: Outcome) -> AgentToken:
    return AgentToken(outcome.events[0].agent, outcome.token)


def _newcomer(name: str, role: Role, parent: str | None, state: State) -> AgentAdded:
    check_agent_name(name)
    above = agent_named(ZERO if parent is None else parent, state)
    if above.role == "arm":
        raise Refused("invalid_parent", f"{above.name} is an arm, and nothing works under an arm. Name an owner.")
    return AgentAdded(name, role, above.name)


@decides(AddAgent, _token)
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


@decides(IssueToken, _token)
def issue_token(command: IssueToken, state: State, context: Context) -> list[Record]:
    agent = agent_named(command.name, state)
    return [(TokenIssued(agent.name, context.token_hash, command.rotate, cause=agent.life), b"")]


def _launch(command: Spawn) -> Launch:
    words = (command.cwd, command.home, command.path, command.model or "", *command.args)
    problem = None
    if command.harness == "command" and not command.args:
        problem = "The command harness needs a program: `sisobus spawn NAME --harness command -- PROGRAM`."
    elif command.harness == "command" and command.model:
        problem = "The command harness has no model. Pass it among the program's own arguments."
    elif not (command.cwd.startswith("/") and command.home.startswith("/")):
        problem = "The folder and HOME of a pane must be absolute paths."
    elif any("\0" in word for word in words):
        problem = "A program's arguments and paths cannot hold a NUL character."
    elif sum(map(len, words)) > LAUNCH_BYTES:
        problem = "The arguments are over the limit of 64 KiB. Give long text as the brief."
    if problem:
        raise Refused("invalid_launch", problem)
    return Launch(
        harness=command.harness,
        cwd=command.cwd,
        home=command.home,
        path=command.path,
        umask=0o077 if command.umask is None else command.umask,
        args=tuple(command.args),
        model=command.model,
        trusted=command.trust,
    )


@decides(Spawn)
def spawn(command: Spawn, state: State, context: Context) -> list[Record]:
    name, records = command.name, list[Record]()
    if name not in state.agents:
        records.append((_newcomer(name, command.role or "owner", command.parent, state), b""))
    elif (agent := agent_named(name, state)).state in ("starting", "running"):
        raise Refused(
            "agent_running",
            f"{name} is already {agent.state}. Choose another name, or `sisobus close {name}`.",
        )
    elif command.role not in (None, agent.role) or command.parent not in (None, agent.parent):
        raise Refused("agent_exists", f"{name} already has another role or parent. Leave those out, or close it first.")
    records.append((SpawnRequested(name, _launch(command)), b""))
    if command.brief is not None:
        records.append(brief_for(name, command.brief, state.seq + len(records), state, context))
    return records


@decides(Close)
def close(command: Close, state: State, context: Context) -> list[Record]:
    agent = agent_under(context.caller, command.name, state, "close")
    below = [other.name for other in state.agents.values() if other.parent == agent.name]
    if below:
        raise Refused("has_children", f"{agent.name} still has {', '.join(below)} under it. Close those first.")
    closed = state.seq + 1
    records: list[Record] = [(AgentClosed(agent.name), b"")]
    records += bounce(agent.name, unread(state, agent.name).values(), f"{agent.name} was closed", closed, state)
    if agent.launch is None:
        records.append((AgentRemoved(agent.name, cause=closed), b""))
    return records
