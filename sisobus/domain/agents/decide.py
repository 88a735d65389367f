"""Joining the team, and beginning a life."""

from msgspec import structs

from sisobus.domain.agents.commands import AddAgent, Adopt, AgentToken, IssueToken, Resume, Spawn
from sisobus.domain.agents.events import AgentAdded, PaneOpened, SpawnRequested, SpawnSucceeded, TokenIssued
from sisobus.domain.agents.launch import Post, launch_for, operating_text
from sisobus.domain.agents.roster import agent_named, agent_under, is_lasting
from sisobus.domain.agents.seats import check_domain_is_free, check_may_come_back
from sisobus.domain.agents.state import Agent
from sisobus.domain.command import Caller, Role
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Record
from sisobus.domain.gates.standing import check_active
from sisobus.domain.jobs import briefs
from sisobus.domain.jobs.commands import Brief
from sisobus.domain.jobs.orders import Reader
from sisobus.domain.names import ZERO, check_agent_name, check_known, check_name
from sisobus.domain.registry import Context, Outcome, decides
from sisobus.domain.state import State
from sisobus.domain.tasks.board import open_task
from sisobus.domain.teams.personas import is_member
from sisobus.domain.workspaces.decide import provide

_SPAWNS: dict[str, Role] = {"zero": "owner", "owner": "arm"}


def token_of(outcome: Outcome) -> AgentToken:
    return AgentToken(outcome.events[0].agent, outcome.token)


def _newcomer(name: str, role: Role | None, parent: str | None, domain: str | None, state: State) -> AgentAdded:
    check_agent_name(name)
    above = agent_named(ZERO if parent is None else parent, state)
    if above.role == "arm" or (above.role, role) == ("owner", "owner"):
        raise Refused(
            "invalid_parent", f"{above.name} is an {above.role}. Owners work under zero, and arms under owners."
        )
    if (role or _SPAWNS[above.role]) == "arm":
        if domain or is_lasting(name, state):
            raise Denied("not_allowed", f"{domain or name} is for an owner, under Agent Zero. An arm has no domain.")
        return AgentAdded(name, "arm", above.name)
    if domain is not None and state.manifest.domains:
        check_known(domain, state.manifest.domains, "domain")
    check_name(domain or name, "domain")
    check_domain_is_free(domain or name, name, state)
    return AgentAdded(name, "owner", above.name, domain or name, name if is_member(name, state) else None)


def _check_between_lives(agent: Agent) -> None:
    if agent.state in ("starting", "running", "parking"):
        raise Refused(
            "agent_running",
            f"{agent.name} is already {agent.state}. Choose another name, or `sisobus close {agent.name}`.",
        )


def _member_for_a_life(command: Spawn | AddAgent, caller: Caller, state: State) -> Agent | AgentAdded:
    name, role, parent, domain = command.name, command.role, command.parent, command.domain
    if caller.role == "owner" and not state.manifest.owners_spawn_arms:
        raise Denied("not_allowed", "Owners in this team spawn no arms (`owners_spawn_arms`). Do the work yourself.")
    known = agent_under(caller, name, state, "spawn") if name in state.agents else None
    if caller.role != "operator":
        below = _SPAWNS[caller.role]
        if role not in (None, below) or parent not in (None, caller.name) or (known and known.role != below):
            raise Denied("not_allowed", f"{caller.name} spawns only {below}s, under itself. Leave out role and parent.")
        parent = caller.name
    if known is None:
        return _newcomer(name, role, parent, domain, state)
    _check_between_lives(known)
    if role not in (None, known.role) or parent not in (None, known.parent) or domain not in (None, known.domain):
        raise Refused("agent_exists", f"{name} has another role, parent or domain. Leave those out, or close it first.")
    return known


@decides(AddAgent, token_of)
def add_agent(command: AddAgent, state: State, context: Context) -> list[Record]:
    if command.name in state.agents:
        raise Refused(
            "agent_exists",
            f"Team {state.team} already has {command.name}. `sisobus agent token {command.name}` gives a token.",
        )
    return [
        (_newcomer(command.name, command.role, command.parent, command.domain, state), b""),
        (TokenIssued(command.name, context.token_hash, cause=state.seq + 1), b""),
    ]


@decides(Adopt, token_of)
def adopt(command: Adopt, state: State, context: Context) -> list[Record]:
    member, name, found = _member_for_a_life(command.asked, context.caller, state), command.asked.name, command.found
    check_active(state, context.caller.name)
    check_may_come_back(Draft(state, context), name, member.domain)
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


def begin_life(
    draft: Draft, command: Spawn, brief: Brief | None, dispatched: bool = False, schedule: str | None = None
) -> None:
    state, caller = draft.state, draft.context.caller
    member = _member_for_a_life(command, caller, state)
    check_may_come_back(draft, command.name, member.domain)
    if isinstance(member, AgentAdded):
        draft.add(member)
    reader = Reader(command.name, member.role, member.parent, member.domain)
    task = briefs.task_for(draft, brief, reader, fresh=schedule is not None) if brief else None
    post = Post(member.role, member.parent, member.domain, member.persona, dispatched=dispatched)
    if task:
        post.workspace, post.domain = provide(draft, task), task.terms.domain or member.domain
    launch = launch_for(command, post, draft.seq, caller, state)
    life = draft.add(
        SpawnRequested(command.name, launch, dispatched=dispatched), operating_text(command.operating_model)
    )
    if brief:
        briefs.issue(draft, brief, reader, life, task, schedule)


@decides(Spawn)
def spawn(command: Spawn, state: State, context: Context) -> list[Record]:
    draft, text = Draft(state, context), command.brief
    if text is None and command.task is not None:
        text = briefs.DO_THE_TASK
    if text is None and (command.intent or command.files):
        raise Refused("invalid_request", "An intent or a list of files belongs to a brief. Add --brief or --task.")
    if command.task and not (command.domain or command.name in (*state.agents, *state.members) or command.parent):
        domain = open_task(command.task, state).terms.domain
        command = structs.replace(
            command, domain=domain if "arm" not in (command.role, _SPAWNS.get(context.caller.role)) else None
        )
    brief = None if text is None else Brief(command.name, text, command.intent, command.task, command.files)
    begin_life(draft, command, brief)
    return draft.records


@decides(Resume)
def resume(command: Resume, state: State, context: Context) -> list[Record]:
    agent = agent_under(context.caller, command.name, state, "resume")
    if agent.state in ("starting", "running", "parking"):
        raise Refused("agent_running", f"{agent.name} is {agent.state}. Only a parked or gone agent is resumed.")
    if agent.launch is None or not (agent.resumable or agent.state == "parked"):  # An outage parks programs too.
        raise Refused("not_resumable", f"sisobus holds no conversation of {agent.name}. Use `sisobus spawn`.")
    check_may_come_back(Draft(state, context), agent.name, agent.domain)
    return [(SpawnRequested(agent.name, agent.launch, agent.conversation), b"")]
