from msgspec.structs import replace

from sisobus.domain.agents.events import AgentClosed
from sisobus.domain.agents.roster import is_lasting
from sisobus.domain.jobs.events import HandoffAccepted, JobOpened
from sisobus.domain.messages.events import HandoffRejected, HandoffSubmitted
from sisobus.domain.registry import evolves
from sisobus.domain.state import State
from sisobus.domain.tasks import events
from sisobus.domain.tasks.state import Task
from sisobus.domain.teams.events import TeamResumed


@evolves(events.TaskAdded)
def add(state: State, event: events.TaskAdded) -> None:
    board = state.board
    waits_for = [id for id in event.terms.after if id in board.open]
    board.open[event.task] = Task(
        event.task, event.seq, event.terms, waits_for, event.agent, event.keeper, news=event.news
    )
    board.ends.append(0)
    if event.imported:
        board.imported[event.terms.authority.issue or ""] = None


@evolves(events.TaskReserved)
def reserve(state: State, event: events.TaskReserved) -> None:
    task = state.board.open[event.task]
    task.member, task.keeper, task.news = event.agent, None, True


@evolves(events.TaskAssigned)
def assign(state: State, event: events.TaskAssigned) -> None:
    task = state.board.open[event.task]
    task.assignee, task.failed, task.blocked, task.news = event.agent, False, None, False
    agent = state.agents[event.agent or ""]
    task.member = agent.persona or (task.member if task.member in (agent.name, agent.domain) else None)


@evolves(events.TaskReleased)
def release(state: State, event: events.TaskReleased) -> None:
    task = state.board.open[event.task]
    lasting = is_lasting(task.member, state)
    task.assignee, task.member = None, task.member if lasting and not event.for_anyone else None
    task.news = not event.reason  # With a reason, someone is told of it in other words.


@evolves(events.TaskBlocked, events.TaskFailed)
def block(state: State, event: events.TaskEvent) -> None:
    task = state.board.open[event.task]
    task.blocked, task.failed = event.seq, isinstance(event, events.TaskFailed)
    task.assignee = None if task.failed else task.assignee


@evolves(events.TaskReopened)
def reopen(state: State, event: events.TaskReopened) -> None:
    task = state.board.open[event.task]
    task.blocked, task.failed, task.news = None, False, task.assignee is None


@evolves(events.TaskCompleted, events.TaskDissolved)
def end(state: State, event: events.TaskEnded) -> None:
    board = state.board
    del board.open[event.task]
    board.ends[int(event.task[1:]) - 1] = event.seq
    if isinstance(event, events.TaskDissolved):
        board.dissolved += 1
        return
    board.completed += 1
    for task in board.open.values():
        if event.task in task.waits_for:
            task.waits_for.remove(event.task)
            task.news = True


@evolves(events.TaskRevived)
def revive(state: State, event: events.TaskRevived) -> None:
    board = state.board
    board.open[event.task] = Task(event.task, event.added, event.terms, [], handoff=event.handoff, news=True)
    board.ends[int(event.task[1:]) - 1] = 0
    board.completed -= event.completed
    board.dissolved -= not event.completed


@evolves(events.WaveSent, TeamResumed)
def leave_waiting(state: State, event: events.WaveSent | TeamResumed) -> None:
    for task in state.board.open.values():
        task.news |= task.status == "pending"


@evolves(events.TasksAnnounced)
def announce(state: State, event: events.TasksAnnounced) -> None:
    state.board.announcement = event.seq + 1
    for id in event.tasks:
        state.board.open[id].news = False


@evolves(HandoffSubmitted)
def keep_handoff(state: State, event: HandoffSubmitted) -> None:
    if task := state.board.open.get(event.task or ""):
        task.handoff, task.rejection = event.seq, None


@evolves(HandoffRejected)
def keep_rejection(state: State, event: HandoffRejected) -> None:
    if task := state.board.open.get(event.task or ""):
        task.rejection = event.seq


@evolves(events.TaskReordered)
def reorder(state: State, event: events.TaskReordered) -> None:
    task = state.board.open[event.task]
    waits_for = [id for id in event.after if id in state.board.open]
    task.news |= bool(task.waits_for) and not waits_for
    task.terms, task.waits_for = replace(task.terms, after=event.after), waits_for


@evolves(JobOpened)
def note_brief(state: State, event: JobOpened) -> None:
    if event.order.holds:
        state.board.open[event.order.task or ""].briefed = True


@evolves(AgentClosed, HandoffAccepted)
def let_go(state: State, event: AgentClosed | HandoffAccepted) -> None:
    leaves = isinstance(event, AgentClosed) and not is_lasting(event.agent, state)
    for task in state.board.open.values():
        if task.keeper == event.agent:
            task.keeper, task.news = None, True
        if leaves and task.member == event.agent:
            task.member = None
