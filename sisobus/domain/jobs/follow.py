"""What becomes of jobs and tasks when their agent or their task goes, or comes back."""

from sisobus.domain.agents.ending import close_agents
from sisobus.domain.agents.events import AgentClosed, AgentGone, SpawnFailed, SpawnSucceeded
from sisobus.domain.agents.roster import children, is_lasting, jobs_of
from sisobus.domain.agents.state import Agent
from sisobus.domain.draft import Draft
from sisobus.domain.event import Record
from sisobus.domain.gates.standing import stop_on
from sisobus.domain.ids import seq_of
from sisobus.domain.intents.events import IntentsRestored
from sisobus.domain.jobs.events import JobCancelled, ScheduleCancelled
from sisobus.domain.jobs.handoffs import has_other_work
from sisobus.domain.jobs.state import Job
from sisobus.domain.messages.events import BriefIssued, MessagesBounced
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import ZERO, some
from sisobus.domain.registry import Context, reacts
from sisobus.domain.state import State
from sisobus.domain.tasks import events as tasks
from sisobus.domain.tasks.board import held_by
from sisobus.domain.tasks.decide import ending

_GONE = "its agent is gone"


def cancel(draft: Draft, job: Job, reason: str, cause: int) -> None:
    """A brief that has not been received is taken back. An agent that has it is told to stop."""
    state, name = draft.state, job.agent
    seq = draft.add(JobCancelled(name, job.id, reason, cause=cause))
    inbox = unread(state, name)
    briefs = [
        mail
        for mail in inbox.values()
        if mail.seq == job.mail or (isinstance(mail, BriefIssued) and mail.seq in job.briefs)
    ]
    if briefs:
        draft.add(MessagesBounced(name, tuple(mail.seq for mail in briefs), reason, cause=seq))
    unseen = job.briefs[0] in inbox and not state.inboxes[name].was_offered(inbox[job.briefs[0]])
    agent = state.agents.get(name)
    if agent and agent.state != "closing" and not (unseen or job.handoff or name == draft.context.caller.name):
        working = agent.state in ("running", "pulling")
        draft.tell(name, f"Stop work on {job.id}: {reason}.", seq, quiet=not working, urgent=working)


@reacts(tasks.TaskAssigned, tasks.TaskReleased, tasks.TaskFailed, tasks.TaskCompleted, tasks.TaskDissolved)
def end_jobs_on_the_task(event: tasks.TaskEvent, state: State, context: Context) -> list[Record]:
    if isinstance(event, tasks.TaskReleased) and event.reason == _GONE:
        return []  # It may come back before anyone else has taken the task.
    draft, task = Draft(state, context), state.board.open.get(event.task)
    reason = f"{event.task} was taken from it" if task and not task.failed else f"{event.task} has ended"
    for job in state.jobs.values():
        if job.order.held == event.task and (task is None or task.assignee != job.agent):
            cancel(draft, job, reason, event.seq)
    return draft.records


@reacts(AgentGone, SpawnFailed)
def requeue(event: AgentGone | SpawnFailed, state: State, context: Context) -> list[Record]:
    """A claim belongs to a life. Work that was handed off needs no agent any more."""
    draft, agent = Draft(state, context), state.agents[event.agent]
    jobs = jobs_of(agent.name, state)
    stillborn = [job for job in jobs if isinstance(event, SpawnFailed) and job.order.life == agent.life]
    for job in stillborn:  # Or trying the same spawn again would brief the agent twice.
        cancel(draft, job, "its spawn failed", event.seq)
    done = {job.order.task for job in jobs if job.handoff}
    released = [task for task in held_by(agent.name, state) if task.id not in done]
    for task in released:
        if any(job.order.own_task and job.order.task == task.id for job in stillborn):
            draft.add(ending(tasks.TaskDissolved, task), "The spawn that it was made for failed.")
            if (intent := task.terms.authority.intent) and seq_of(intent) not in state.intents.missed:
                draft.add(IntentsRestored((seq_of(intent),), cause=event.seq))
        else:
            draft.add(tasks.TaskReleased(task.id, agent.name, _GONE, cause=event.seq))
    if isinstance(event, AgentGone) and state.standing == "active":
        tell_of_loss(draft, agent, event.reason, [task.id for task in released], event.seq)
    return draft.records


def tell_of_loss(draft: Draft, agent: Agent, reason: str, tasks: list[str], cause: int) -> None:
    jobs = [
        job.order.task if job.order.holds else job.id for job in jobs_of(agent.name, draft.state) if not job.handoff
    ]
    if left := dict.fromkeys(filter(None, [*tasks, *jobs])):
        back = f"`sisobus resume {agent.name}` lets it go on. " if agent.resumable else ""
        text = f"{agent.name} is gone ({reason}), and had not finished {some(left)}. {back}"
        draft.tell(agent.parent, f"{text}Otherwise give its work to another, and close it.", cause)


@reacts(tasks.TaskDissolved)
def block_its_parts(event: tasks.TaskDissolved, state: State, context: Context) -> list[Record]:
    own = state.board.open.values() if event.agent else ()
    parts = [task for task in own if task.keeper == event.agent and not task.blocked]
    reason = f"{event.agent} added it while on {event.task}, which was dropped.".encode()
    return [(tasks.TaskBlocked(task.id, task.assignee, cause=event.seq), reason) for task in parts]


@reacts(JobCancelled, tasks.TaskReleased)
def close_if_idle(event: JobCancelled | tasks.TaskReleased, state: State, context: Context) -> list[Record]:
    """An owner that was started for a task would hold its seat for nothing."""
    if isinstance(event, tasks.TaskReleased) and not event.for_anyone:
        return []
    agent, draft = state.agents.get(event.agent or ""), Draft(state, context)
    if agent is None or not agent.dispatched or agent.state in ("gone", "closing"):
        return []
    if not (has_other_work(agent.name, state) or stop_on(state, agent.name)):
        close_agents(draft, [*children(agent.name, state), agent], context.caller.name)
    return draft.records


def take_back_tasks(name: str, cause: int, state: State) -> list[Record]:
    """Those of its jobs that nobody else has taken meanwhile."""
    own = [state.board.open.get(job.order.held or "") for job in jobs_of(name, state)]
    return [(tasks.TaskAssigned(task.id, name, cause=cause), b"") for task in own if task and not task.assignee]


@reacts(SpawnSucceeded)
def take_up_again(event: SpawnSucceeded, state: State, context: Context) -> list[Record]:
    return take_back_tasks(event.agent, event.seq, state)


@reacts(AgentClosed)
def leave(event: AgentClosed, state: State, context: Context) -> list[Record]:
    draft, name = Draft(state, context), event.agent
    for job in jobs_of(name, state):
        cancel(draft, job, f"{name} was closed", event.seq)
    for task in held_by(name, state):
        draft.add(tasks.TaskReleased(task.id, name, cause=event.seq))
    for schedule in state.schedules.values():
        if name != ZERO and (name == schedule.sender or (name == schedule.to and not is_lasting(name, state))):
            draft.add(ScheduleCancelled(schedule.id, cause=event.seq))
    return draft.records
