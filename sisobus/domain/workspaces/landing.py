"""What follows from each step that a worker has taken in a workspace."""

from sisobus.domain.draft import Draft
from sisobus.domain.effects.lives import fail_spawn
from sisobus.domain.effects.owed import current, is_called_off
from sisobus.domain.effects.work import RecordStep, StepResult
from sisobus.domain.errors import Denied
from sisobus.domain.event import Record
from sisobus.domain.gates.edits import check_edits
from sisobus.domain.gates.standing import stop_on
from sisobus.domain.jobs.events import AcceptFailed, HandoffAccepted
from sisobus.domain.jobs.handoffs import conclude
from sisobus.domain.names import ZERO, first_line
from sisobus.domain.paths import inside
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State
from sisobus.domain.tasks.decide import ending
from sisobus.domain.tasks.events import TaskCompleted, TaskFailed
from sisobus.domain.workspaces import events
from sisobus.domain.workspaces.state import PREFIX, Acceptance, Workspace

CALLED_OFF = "Its job was rejected or cancelled meanwhile."


def _could_not_create(draft: Draft, workspace: Workspace, why: str) -> None:
    state, account = draft.state, f"The workspace of {workspace.task} could not be made: {why}"
    seq = draft.add(events.WorkspaceFailed(workspace.task, cause=workspace.since), why)
    task = state.board.open.get(workspace.task)
    if task:
        draft.add(TaskFailed(task.id, task.assignee, cause=seq), account)
    for agent in state.agents.values():
        if agent.state == "starting" and agent.launch and inside(workspace.path, agent.launch.cwd):
            fail_spawn(draft, agent, account)
    if task:
        above = state.agents[task.assignee].parent if task.assignee else ZERO
        draft.tell(above, f"{account}\nWhen that is fixed, `sisobus task reopen {task.id}`.", seq)


def _objection(draft: Draft, workspace: Workspace, asked: Acceptance, result: StepResult) -> str | None:
    state, job = draft.state, draft.state.jobs.get(asked.job)
    if job is None or is_called_off(workspace, state):
        return result.problem if workspace.step == "land" else CALLED_OFF
    if result.problem:
        return result.problem
    if approval := stop_on(state, job.agent):
        return f"{job.agent} is stopped until the operator decides {approval.id}."
    try:
        paths = [f"{workspace.repository.path}/{path}" for path in result.files]
        check_edits(job.agent, paths, state, draft.context.at, job)
    except Denied as denied:
        return denied.message
    return None


def _finish(draft: Draft, workspace: Workspace, asked: Acceptance, result: StepResult) -> None:
    """It has landed, or has no changes to land."""
    state, task, awaited = draft.state, workspace.task, draft.context.at < asked.until
    head = result.head if workspace.step == "land" else None
    ended = events.WorkspaceLanded(task, workspace.branch, head) if head else events.LandingStopped(task)
    ended.cause = asked.seq
    seq, job = draft.add(ended, result.output), state.jobs.get(asked.job)
    accepted = HandoffAccepted(job.agent if job else asked.by, asked.job, by=asked.by, request=asked.seq, cause=seq)
    accepted.awaited, accepted.branch, accepted.landed, accepted.base = awaited, workspace.branch, head, workspace.base
    if job:
        conclude(draft, job, accepted, asked.keep)
    else:  # Its agent was closed while the landing command ran.
        draft.add(accepted)
        if task in state.board.open:
            draft.add(ending(TaskCompleted, state.board.open[task]))
    if not awaited:
        what = f"has landed on {workspace.base} as {head[:12]}" if head else "had no changes to land"
        draft.tell(asked.by, f"{task} {what}, and {asked.job} is accepted.", seq)


def _stop(draft: Draft, workspace: Workspace, asked: Acceptance, objection: str, output: str) -> None:
    job = draft.state.jobs.get(asked.job)
    draft.add(events.LandingStopped(workspace.task, cause=workspace.since))
    failed = AcceptFailed(job.agent if job else asked.by, asked.job, by=asked.by, request=asked.seq, cause=asked.seq)
    seq = draft.add(failed, f"{objection}\n{output}".strip())
    if objection != CALLED_OFF:
        text = (
            f"{workspace.task} has not landed: {first_line(objection, 500)} Put that right and accept again, or "
            "reject it."
        )
        draft.tell(asked.by, text, seq, quiet=draft.context.at < asked.until)


@decides(RecordStep)
def record_step(command: RecordStep, state: State, context: Context) -> list[Record]:
    current(command.ref, state)
    workspace, draft = state.workspaces[command.ref.agent.removeprefix(PREFIX)], Draft(state, context)
    task, asked, cause, result = workspace.task, workspace.acceptance, workspace.since, command.result
    trouble = f"{result.problem} {result.output}".strip() if result.problem else ""
    if workspace.step == "create" and trouble:
        _could_not_create(draft, workspace, trouble)
    elif workspace.step == "create":
        draft.add(events.WorkspaceCreated(task, result.base, result.head, result.start, cause=cause))
    elif asked is None:
        draft.add((events.WorkspaceKept if trouble else events.WorkspaceRemoved)(task, cause=cause), trouble)
    elif workspace.step == "land" and not trouble:
        _finish(draft, workspace, asked, result)
    else:
        if workspace.step == "gate" and result.head:
            ran = events.GateRan(task, workspace.branch, result.head, not trouble, cause=cause)
            draft.add(ran, result.output)
        if objection := _objection(draft, workspace, asked, result):
            _stop(draft, workspace, asked, objection, result.output if trouble else "")
        elif workspace.step == "inspect" and not result.files:
            _finish(draft, workspace, asked, result)
        elif workspace.step == "inspect":
            draft.add(events.WorkspaceInspected(task, result.head, len(result.files), cause=cause))
    return draft.records
