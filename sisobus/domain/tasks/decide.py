"""Claiming a task, and changing its state by hand."""

from sisobus.domain.agents.roster import lineage
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Record
from sisobus.domain.limits import body_of
from sisobus.domain.names import OPERATOR, ZERO, first_line, some
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State
from sisobus.domain.tasks import commands, events
from sisobus.domain.tasks.board import check_ready, open_task
from sisobus.domain.tasks.state import Task
from sisobus.domain.workspaces.decide import provide


def ending(kind: type[events.TaskEnded], task: Task) -> events.TaskEnded:
    return kind(task.id, task.assignee, added=task.seq, handoff=task.handoff, cause=task.handoff or task.seq)


def check_free(task: Task, name: str) -> None:
    if task.assignee not in (None, name):
        raise Refused(
            "task_already_claimed",
            f"{task.id} is held by {task.assignee}. Pick another, or have it put back with `sisobus task release`.",
        )


def _own_task(asked: str, state: State, context: Context) -> Task:
    task, caller = open_task(asked, state), context.caller.name
    if caller != OPERATOR and caller not in lineage(task.assignee or ZERO, state):
        raise Denied("not_allowed", f"{task.id} is for {task.assignee or 'Agent Zero'} to change. Send them a message.")
    return task


def _tell_above(draft: Draft, task: Task, what: str, reason: str) -> None:
    agent = draft.state.agents.get(draft.context.caller.name)
    if agent and agent.name == task.assignee:
        draft.tell(agent.parent, f"{agent.name} says that {task.id} {what}: {first_line(reason, 500)}", draft.seq - 1)


@decides(commands.ClaimTask)
def claim(command: commands.ClaimTask, state: State, context: Context) -> list[Record]:
    task, name, draft = open_task(command.id, state), context.caller.name, Draft(state, context)
    if task.assignee == name:
        return []
    check_free(task, name)
    check_ready(task)
    meant = task.member or task.terms.domain
    if meant not in (None, name, state.agents[name].domain):
        raise Refused("task_already_claimed", f"{task.id} is meant for {meant}. Pick another.")
    provide(draft, task)
    draft.add(events.TaskAssigned(task.id, name, cause=task.seq))
    return draft.records


@decides(commands.FinishTask)
def finish(command: commands.FinishTask, state: State, context: Context) -> list[Record]:
    task, name = _own_task(command.id, state, context), context.caller.name
    briefed = any(job.agent == name and job.order.holds and job.order.task == task.id for job in state.jobs.values())
    if name != OPERATOR and (briefed or task.id in state.workspaces):
        raise Denied(
            "needs_handoff",
            f"{task.id} is audited before it counts as done: `sisobus handoff`, and then the parent's "
            "`sisobus accept`.",
        )
    if task.waits_for:
        check_ready(task)
    return [(ending(events.TaskCompleted, task), b"")]


@decides(commands.BlockTask)
@decides(commands.FailTask)
def give_up(command: commands.BlockTask | commands.FailTask, state: State, context: Context) -> list[Record]:
    task, draft = _own_task(command.id, state, context), Draft(state, context)
    failing = isinstance(command, commands.FailTask)
    kind = events.TaskFailed if failing else events.TaskBlocked
    draft.add(kind(task.id, task.assignee, cause=task.seq), body_of(command.reason))
    _tell_above(draft, task, "has failed" if failing else "is blocked", command.reason)
    return draft.records


@decides(commands.ReopenTask)
def reopen(command: commands.ReopenTask, state: State, context: Context) -> list[Record]:
    task, draft = _own_task(command.id, state, context), Draft(state, context)
    if not task.blocked:
        raise Refused("task_not_blocked", f"{task.id} was not blocked by hand, and has not failed. Leave it as it is.")
    seq = draft.add(events.TaskReopened(task.id, task.assignee, cause=task.blocked))
    if task.assignee not in (None, context.caller.name):
        draft.tell(task.assignee, f"{task.id} is no longer blocked. Go on with it.", seq)
    return draft.records


@decides(commands.ReleaseTask)
def release(command: commands.ReleaseTask, state: State, context: Context) -> list[Record]:
    task, draft = _own_task(command.id, state, context), Draft(state, context)
    if task.assignee or task.member:
        draft.add(events.TaskReleased(task.id, task.assignee, cause=task.seq))
    return draft.records


@decides(commands.DropTask)
def drop(command: commands.DropTask, state: State, context: Context) -> list[Record]:
    task = open_task(command.id, state)
    if later := [other.id for other in state.board.open.values() if task.id in other.waits_for]:
        raise Refused("task_needed", f"{some(later)} cannot start without {task.id}. Drop those first.")
    return [(ending(events.TaskDissolved, task), body_of(command.reason))]
