"""Getting tasks to agents, who are started if need be, and telling Agent Zero when more can go."""

from itertools import count

from sisobus.domain.agents.commands import Spawn
from sisobus.domain.agents.decide import begin_life
from sisobus.domain.agents.events import AgentClosed, AgentGone, AgentParked, AgentRemoved, SpawnFailed
from sisobus.domain.agents.roster import agent_under, free_seats, jobs_of, owner_of
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Refused
from sisobus.domain.event import Event, Record
from sisobus.domain.gates.events import ApprovalDecided
from sisobus.domain.gates.standing import is_held
from sisobus.domain.jobs import briefs
from sisobus.domain.jobs.commands import Brief
from sisobus.domain.jobs.events import HandoffAccepted, JobOpened
from sisobus.domain.jobs.orders import Reader
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import ZERO, check_known, some
from sisobus.domain.registry import Context, Outcome, decides, reacts
from sisobus.domain.state import State
from sisobus.domain.tasks import events
from sisobus.domain.tasks.adding import takers
from sisobus.domain.tasks.board import held_by, open_task
from sisobus.domain.tasks.commands import AssignTask, SendWave, Wave
from sisobus.domain.tasks.state import Task
from sisobus.domain.teams.events import TeamConfigured, TeamResumed
from sisobus.domain.teams.personas import is_member
from sisobus.domain.turns.events import TurnEnded
from sisobus.domain.usage.events import BudgetLifted
from sisobus.domain.workspaces.decide import has_room
from sisobus.domain.workspaces.events import WorkspaceKept, WorkspaceRemoved

REASONS = 50
"""A wave says why for this many of the tasks that it leaves."""


def must_start(name: str, state: State) -> bool:
    agent = state.agents.get(name)
    return agent is None or agent.state == "gone"


def give(draft: Draft, brief: Brief, model: str | None = None, here: str = "", schedule: str | None = None) -> None:
    """Brief an agent. A member or a domain's owner that is not there is started with the brief."""
    state = draft.state
    if not must_start(brief.to, state):
        reader = Reader.of(agent_under(draft.context.caller, brief.to, state, "brief"))
        briefs.issue(draft, brief, reader, schedule=schedule)
        return
    task = open_task(brief.task, state) if brief.task and brief.to not in (*state.agents, *state.members) else None
    spawn = Spawn(brief.to, model=model, domain=task.terms.domain if task else None, here=here)
    begin_life(draft, spawn, brief, dispatched=True, schedule=schedule)


def _brief_on(task: Task, name: str, draft: Draft) -> Brief:
    """For an arm, the task's description is the job, and must have its parts."""
    to_an_arm = name in draft.state.agents and draft.state.agents[name].role == "arm"
    return Brief(name, draft.text(task.seq) if to_an_arm else briefs.DO_THE_TASK, task=task.id)


def is_ready(task: Task) -> bool:
    return task.status == "pending" and task.keeper is None


def _taker(task: Task, state: State) -> str:
    meant = task.member or task.terms.domain
    if meant and (task.member is None or meant not in state.agents) and (owner := owner_of(meant, state)):
        return owner.name
    names = (task.id.lower() + (f"-{nth}" if nth > 1 else "") for nth in count(1))
    return meant or next(name for name in names if must_start(name, state))


def _obstacle(task: Task, name: str, draft: Draft) -> str | None:
    state, agent = draft.state, draft.state.agents.get(name)
    started = len({opened.agent for opened in draft.made(JobOpened) if opened.order.life})
    if must_start(name, state) and free_seats(state) <= started:
        return f"the team is at its limit of {state.manifest.limits.agents} agents"
    if agent and (agent.state == "closing" or is_held(state, name)):
        return f"{name} is {'being closed' if agent.state == 'closing' else 'stopped'}"
    busy = [] if must_start(name, state) else [job.order for job in jobs_of(name, state)]
    busy += [opened.order for opened in draft.made(JobOpened) if opened.agent == name]
    held = [*[order.task for order in busy if order.holds], *[one.id for one in held_by(name, state)]]
    if other := next((id for id in held if id != task.id), None):
        return f"{name} is busy with {other}"
    if agent and briefs.must_move(agent, task, state) and (reason := briefs.why_it_cannot_move(agent, state)):
        return reason
    if f"task:{task.id}" in state.usage.stops:
        return "its budget is used up"
    if not has_room(draft, task):
        return f"the repository {task.terms.repository} is at its limit of workspaces"
    return None


@decides(AssignTask)
def assign(command: AssignTask, state: State, context: Context) -> list[Record]:
    task, draft = open_task(command.id, state), Draft(state, context)
    check_known(command.name, takers(state), "agent", "agent, member or domain")
    owner = None if command.name in state.agents else owner_of(command.name, state)
    name = owner.name if owner else command.name
    for other in filter(None, (name if name in state.agents else None, task.assignee)):
        if other != context.caller.name or other == name:
            agent_under(context.caller, other, state, "assign work to or from")
    if task.assignee == name and any(job.order.task == task.id for job in jobs_of(name, state)):
        return []
    if task.assignee not in (None, name):
        draft.add(events.TaskReleased(task.id, task.assignee, f"it was given to {name}", cause=task.seq))
    if task.waits_for or (task.blocked and not task.failed) or _obstacle(task, name, draft):
        draft.add(events.TaskReserved(task.id, name, cause=task.seq))
    else:
        give(draft, _brief_on(task, name, draft))
    return draft.records


def _wave(outcome: Outcome) -> Wave:
    return Wave(outcome.events[-1].dispatched, outcome.events[-1].waiting) if outcome.events else Wave((), {})


def _lane(task: Task, state: State) -> tuple[object, ...]:
    """What stands in the way of one task stands in the way of all in its lane, of which there may be thousands."""
    return (
        task.member,
        task.terms.domain,
        task.terms.repository,
        task.id in state.workspaces,
        f"task:{task.id}" in state.usage.stops,
    )


def _dispatch(draft: Draft, task: Task, command: SendWave) -> str | None:
    name, before = _taker(task, draft.state), len(draft.records)
    if obstacle := _obstacle(task, name, draft):
        return obstacle
    try:
        model = None if is_member(name, draft.state) else command.model
        give(draft, _brief_on(task, name, draft), model, command.here)
    except Refused as refusal:
        del draft.records[before:]
        return refusal.message
    return None


@decides(SendWave, _wave)
def send_wave(command: SendWave, state: State, context: Context) -> list[Record]:
    draft, waiting, obstacles = Draft(state, context), dict[str, str](), dict[object, str | None]()
    ready = [task for task in state.board.open.values() if is_ready(task)]
    context.recall(state, [task.seq for task in ready[: state.manifest.limits.agents]])
    for task in ready:
        lane = _lane(task, state)
        obstacle = obstacles[lane] = obstacles.get(lane) or _dispatch(draft, task, command)
        if obstacle and len(waiting) < REASONS:
            waiting[task.id] = obstacle
    dispatched = tuple(events.Dispatched(one.order.task or "", one.agent, one.job) for one in draft.made(JobOpened))
    return [*draft.records, (events.WaveSent(dispatched, waiting), b"")] if ready else []


def _may_bring_news(event: events.TaskEvent, state: State) -> bool:
    """An import adds a thousand tasks at once, and a dissolution ends as many. Each must not look at all the others."""
    if isinstance(event, events.TaskAdded):
        return event.news and event.task == f"T{len(state.board.ends)}"
    return state.standing == "active"


@reacts(HandoffAccepted, events.TaskCompleted, events.TaskDissolved, events.TaskReleased, events.TaskReopened)
@reacts(
    events.TaskAdded,
    events.TaskReordered,
    events.TaskRevived,
    events.TaskFailed,
    AgentClosed,
    AgentRemoved,
    AgentParked,
    AgentGone,
    SpawnFailed,
)
@reacts(TurnEnded, WorkspaceRemoved, WorkspaceKept, TeamConfigured, TeamResumed, ApprovalDecided, BudgetLifted)
def announce(event: Event, state: State, context: Context) -> list[Record]:
    draft, earlier = Draft(state, context), unread(state, ZERO).get(state.board.announcement)
    if earlier and not earlier.quiet and not state.inboxes[ZERO].was_offered(earlier):
        return []  # That one will wake it, and a wave takes whatever is ready by then.
    if isinstance(event, (events.TaskAdded, events.TaskDissolved)) and not _may_bring_news(event, state):
        return []
    news = [task for task in state.board.open.values() if task.news and is_ready(task)]
    lanes = {_lane(task, state): task for task in news}
    free = {lane for lane, task in lanes.items() if not _obstacle(task, _taker(task, state), draft)}
    ready = tuple(task.id for task in news if _lane(task, state) in free) if free else ()
    if not ready or is_held(state, ZERO) or state.agents[ZERO].state == "closing":
        return []
    seq = draft.add(events.TasksAnnounced(ready, cause=event.seq))
    knows = isinstance(event, HandoffAccepted) and event.by == ZERO and event.awaited
    draft.tell(ZERO, f"Ready to go: {some(ready)}. `sisobus task wave` dispatches what it can.", seq, quiet=knows)
    return draft.records
