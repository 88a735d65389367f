"""Finding tasks, and showing them."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import islice
from typing import cast

from msgspec.structs import replace

from sisobus.domain.errors import Refused
from sisobus.domain.names import first_line, quoted, some
from sisobus.domain.registry import Context, answers
from sisobus.domain.state import State
from sisobus.domain.tasks.commands import ListTasks, ShowTask, TaskView
from sisobus.domain.tasks.events import TaskAdded, TaskCompleted, TaskEnded
from sisobus.domain.tasks.state import Task, TaskStatus, Terms

TITLE_CHARACTERS = 300


def task_id(asked: str, state: State) -> str:
    found = re.fullmatch(r"[Tt]?([1-9][0-9]{0,9})", asked)
    if not found or int(found[1]) > len(state.board.ends):
        raise Refused("unknown_task", f"Team {state.team} has no task {quoted(asked)}. `sisobus task list` shows them.")
    return f"T{found[1]}"


def end_of(id: str, state: State) -> int:
    return state.board.ends[int(id[1:]) - 1]


def open_task(asked: str, state: State) -> Task:
    id = task_id(asked, state)
    if id not in state.board.open:
        raise Refused("task_ended", f"{id} has ended. See `sisobus task show {id}`, or add a new task.")
    return state.board.open[id]


def held_by(name: str, state: State) -> list[Task]:
    return [task for task in state.board.open.values() if task.assignee == name]


def check_ready(task: Task) -> None:
    if task.waits_for:
        raise Refused("task_blocked", f"{task.id} comes after {some(task.waits_for)}. Wait until that is completed.")
    if task.blocked:
        raise Refused("task_blocked", f"{task.id} is blocked. `sisobus task reopen {task.id}` takes it up again.")


def counts(state: State) -> dict[str, int]:
    found: Counter[str] = Counter(task.status for task in state.board.open.values())
    return dict(found + Counter(completed=state.board.completed, dissolved=state.board.dissolved))


def _view(id: str, text: str, status: TaskStatus, who: str | None, terms: Terms, note: str, whole: bool) -> TaskView:
    title, _, description = text.partition("\n\n")
    by = terms.authority
    return TaskView(
        id,
        title,
        status,
        who,
        terms.after,
        terms.labels,
        terms.domain,
        terms.repository,
        by.intent,
        by.tracker,
        by.issue,
        note if whole else first_line(note),
        description if whole else None,
    )


def views(ids: Sequence[str], state: State, context: Context, whole: bool = False) -> list[TaskView]:
    live = [state.board.open[id] for id in ids if id in state.board.open]
    ends = [end_of(id, state) for id in ids if id not in state.board.open]
    context.recall(state, [*ends, *[seq for task in live for seq in (task.seq, task.blocked) if seq]])
    context.recall(state, [cast(TaskEnded, context.past[seq]).added for seq in ends])
    found = []
    for id in ids:
        if task := state.board.open.get(id):
            note = context.text(state, task.blocked) if task.blocked else ""
            note = note or (f"after {some(task.waits_for)}" if task.waits_for else "")
            text = context.text(state, task.seq)
            found.append(_view(id, text, task.status, task.assignee or task.member, task.terms, note, whole))
        else:
            ended = cast(TaskEnded, context.past[end_of(id, state)])
            status: TaskStatus = "completed" if isinstance(ended, TaskCompleted) else "dissolved"
            text, terms = context.text(state, ended.added), cast(TaskAdded, context.past[ended.added]).terms
            found.append(_view(id, text, status, ended.agent, terms, context.text(state, ended.seq), whole))
    return [replace(view, plane=key) if (key := state.plane.key_of_task(view.id)) else view for view in found]


def _newest_first(query: ListTasks, state: State, dissolved: Container[int]) -> Iterator[str]:
    ends, only_ended = state.board.ends, query.status in ("completed", "dissolved")
    wanted = query.ended if query.status is None or only_ended else 0
    oldest = min(sorted(filter(None, ends))[-wanted:], default=0) if wanted else state.seq + 1
    for number in range(len(ends), 0, -1):
        if end := ends[number - 1]:
            if end >= oldest and query.status in (None, "dissolved" if end in dissolved else "completed"):
                yield f"T{number}"
        elif not only_ended and query.status in (None, state.board.open[f"T{number}"].status):
            yield f"T{number}"


def list_tasks(query: ListTasks, dissolved: Container[int], state: State, context: Context) -> list[TaskView]:
    """`dissolved` has the events that dissolved a task, so that only the text of those on the page is read."""
    newest_first = _newest_first(query, state, dissolved)
    stop = None if query.limit is None else query.skip + query.limit
    if query.label is None:
        return views(list(islice(newest_first, query.skip, stop)), state, context)[::-1]
    labelled = [view for view in views(list(newest_first), state, context) if query.label in view.labels]
    return labelled[query.skip : stop][::-1]


@answers(ShowTask)
def show_task(query: ShowTask, state: State, context: Context) -> TaskView:
    return views([task_id(query.id, state)], state, context, whole=True)[0]
