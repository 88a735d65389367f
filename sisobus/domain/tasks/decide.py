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
from sisobus.domain.tasks.adding import earlier_task
from sisobus.domain.tasks.board import check_ready, open_task
from sisobus.domain.tasks.state import Task
from sisobus.domain.usage.stops import check_budget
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
    if caller != OPERATOR and caller not in (task.keeper, *lineage(task.assignee or ZERO, state)):
        raise Denied("not_allowed", f"{task.id} is for {task.assignee or 'Agent Zero'} to change. Send them a message.")
    return task


def _tell_the_other(draft: Draft, task: Task, what: str, stop: bool = False) -> None:
    """The assignee's parent hears what the assignee did, and the assignee what someone above it did."""
    caller = draft.context.caller.name
    if caller == task.assignee:
        draft.tell(draft.state.agents[caller].parent, f"{caller} says that {task.id} {what}", draft.seq - 1)
    elif task.assignee and stop:
        draft.tell(task.assignee, f"Stop work: {caller} says that {task.id} {what}", draft.seq - 1, urgent=True)


@decides(commands.ClaimTask)
def claim(command: commands.ClaimTask, state: State, context: Context) -> list[Record]:
    task, name, draft = open_task(command.id, state), context.caller.name, Draft(state, context)
    if task.assignee == name:
        return []
    check_free(task, name)
    check_ready(task)
    check_budget(state, f"task:{task.id}")
    meant = task.member or task.terms.domain or task.keeper
    if meant not in (None, name, state.agents[name].domain, task.keeper and state.agents[name].parent):
        raise Refused("task_already_claimed", f"{task.id} is meant for {meant}. Pick another.")
    provide(draft, task)
    draft.add(events.TaskAssigned(task.id, name, cause=task.seq))
    return draft.records


@decides(commands.FinishTask)
def finish(command: commands.FinishTask, state: State, context: Context) -> list[Record]:
    task, name = _own_task(command.id, state, context), context.caller.name
    if name != OPERATOR and ((task.briefed and task.assignee) or task.id in state.workspaces):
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
    what = f"{'has failed' if failing else 'is blocked'}: {first_line(command.reason, 500)}"
    _tell_the_other(draft, task, what, stop=not (failing and task.briefed))  # Then its job's end tells it.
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
        draft.add(events.TaskReleased(task.id, task.assignee, for_anyone=True, cause=task.seq))
        if task.briefed:
            _tell_the_other(draft, task, "is put back unfinished.")
    return draft.records


@decides(commands.DropTask)
def drop(command: commands.DropTask, state: State, context: Context) -> list[Record]:
    task = _own_task(command.id, state, context)
    if context.caller.role == "owner" and task.keeper != context.caller.name:
        raise Denied("not_allowed", f"An owner drops only tasks that it added. Ask Agent Zero about {task.id}.")
    if later := [other.id for other in state.board.open.values() if task.id in other.waits_for]:
        raise Refused(
            "task_needed",
            f"{some(later)} cannot start without {task.id}. Drop those first, or change that with `sisobus "
            "task after`.",
        )
    return [(ending(events.TaskDissolved, task), body_of(command.reason))]


@decides(commands.ReorderTask)
def reorder(command: commands.ReorderTask, state: State, context: Context) -> list[Record]:
    task = _own_task(command.id, state, context)
    if task.assignee:
        raise Refused("task_already_claimed", f"{task.id} has been started by {task.assignee}. Release it first.")
    after = tuple(dict.fromkeys(earlier_task(id, state, context) for id in command.after))
    unseen, seen = list(after), set[str]()
    while unseen:
        if (id := unseen.pop()) == task.id:
            raise Refused("task_cycle", f"{task.id} would have to wait for itself. Leave out what comes after it.")
        if id in state.board.open and id not in seen:
            seen.add(id)
            unseen += state.board.open[id].waits_for
    return [(events.TaskReordered(task.id, after=after, cause=task.seq), b"")]
