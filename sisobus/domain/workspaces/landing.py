"""What follows from each step that a worker has taken in a workspace."""

from sisobus.domain.agents.events import SpawnFailed
from sisobus.domain.draft import Draft
from sisobus.domain.effects.owed import current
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
from sisobus.domain.turns.waits import end_waits_on
from sisobus.domain.workspaces import events
from sisobus.domain.workspaces.state import PREFIX, Acceptance, Workspace


def _could_not_create(draft: Draft, workspace: Workspace, why: str) -> None:
    state, account = draft.state, f"The workspace of {workspace.task} could not be made: {why}"
    seq = draft.add(events.WorkspaceFailed(workspace.task, cause=workspace.since), why)
    task = state.board.open.get(workspace.task)
    if task:
        draft.add(TaskFailed(task.id, task.assignee, cause=seq), account)
    for agent in state.agents.values():
        if agent.state == "starting" and agent.launch and inside(workspace.path, agent.launch.cwd):
            failed = draft.add(SpawnFailed(agent.name, cause=agent.life), account)
            draft.extend(end_waits_on(agent.name, "it did not start", failed, state))
    if task:
        above = state.agents[task.assignee].parent if task.assignee else ZERO
        draft.tell(above, f"{account}\nWhen that is fixed, `sisobus task reopen {task.id}`.", seq)


def _objection(draft: Draft, workspace: Workspace, asked: Acceptance, result: StepResult) -> str | None:
    state, job = draft.state, draft.state.jobs.get(asked.job)
    if result.problem:
        return result.problem
    if job is None:
        return "Its job was cancelled meanwhile."
    if approval := stop_on(state, job.agent):
        return f"{job.agent} is stopped until the operator decides {approval.id}."
    try:
        paths = [f"{workspace.repository.path}/{path}" for path in result.files]
        check_edits(job.agent, paths, state, draft.context.at, job)
    except Denied as denied:
        return denied.message
    return None


def _landed(draft: Draft, workspace: Workspace, asked: Acceptance, result: StepResult) -> None:
    state, awaited = draft.state, draft.context.at < asked.until
    seq = draft.add(
        events.WorkspaceLanded(workspace.task, workspace.branch, result.head, cause=asked.seq), result.output
    )
    job = state.jobs.get(asked.job)
    accepted = HandoffAccepted(
        job.agent if job else asked.by, asked.job, by=asked.by, request=asked.seq, awaited=awaited, cause=seq
    )
    accepted.branch, accepted.landed = workspace.branch, result.head
    if job:
        conclude(draft, job, accepted, asked.keep)
    else:  # Its agent was closed while the landing command ran.
        draft.add(accepted)
        if task := state.board.open.get(workspace.task):
            draft.add(ending(TaskCompleted, task))
    if not awaited:
        draft.tell(asked.by, f"{workspace.task} has landed as {result.head[:12]}, and {asked.job} is accepted.", seq)


@decides(RecordStep)
def record_step(command: RecordStep, state: State, context: Context) -> list[Record]:
    current(command.ref, state)
    workspace, result, draft = (
        state.workspaces[command.ref.agent.removeprefix(PREFIX)],
        command.result,
        Draft(state, context),
    )
    task, asked, cause = workspace.task, workspace.acceptance, workspace.since
    if workspace.step == "create" and result.problem:
        _could_not_create(draft, workspace, f"{result.problem}\n{result.output}".strip())
    elif workspace.step == "create":
        draft.add(events.WorkspaceCreated(task, result.base, result.head, cause=cause))
    elif asked is None:
        kind = events.WorkspaceKept if result.problem else events.WorkspaceRemoved
        draft.add(kind(task, cause=cause), result.problem)
    elif workspace.step == "land" and not result.problem:
        _landed(draft, workspace, asked, result)
    else:
        if workspace.step == "gate" and result.head:
            passed = not result.problem
            draft.add(events.GateRan(task, workspace.branch, result.head, passed, cause=cause), result.output)
        if objection := _objection(draft, workspace, asked, result):
            job, account = state.jobs.get(asked.job), f"{objection}\n{result.output if result.problem else ''}".strip()
            draft.add(events.LandingStopped(task, cause=cause))
            failed = AcceptFailed(
                job.agent if job else asked.by, asked.job, by=asked.by, request=asked.seq, cause=asked.seq
            )
            seq = draft.add(failed, account)
            text = (
                f"{task} has not landed: {first_line(objection, 500)} `sisobus reject {asked.job} REASON` sends "
                "it back."
            )
            draft.tell(asked.by, text, seq, quiet=context.at < asked.until)
        elif workspace.step == "inspect":
            draft.add(events.WorkspaceInspected(task, result.head, len(result.files), cause=cause))
    return draft.records
