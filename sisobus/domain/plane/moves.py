"""What was seen in Plane: sisobus's own write, or a person's move, which the tasks then follow."""

from typing import cast

from sisobus.domain.draft import Draft
from sisobus.domain.effects.owed import progress_of, stale
from sisobus.domain.effects.work import Ref
from sisobus.domain.event import Record
from sisobus.domain.ids import id_of
from sisobus.domain.intents.events import IntentsDismissed, IntentsRestored
from sisobus.domain.messages.addressing import is_reachable
from sisobus.domain.names import OPERATOR, ZERO, first_line, some
from sisobus.domain.plane import events
from sisobus.domain.plane.groups import ENDED
from sisobus.domain.plane.state import Group, Item
from sisobus.domain.plane.work import RecordSightings, Sighting
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State
from sisobus.domain.tasks import events as tasks
from sisobus.domain.tasks.board import end_of
from sisobus.domain.tasks.decide import ending
from sisobus.domain.tasks.state import Task


def _revive(draft: Draft, id: str) -> tuple[Task, str | None]:
    """The task, and who held it last."""
    state, context = draft.state, draft.context
    context.recall(state, [end := end_of(id, state)])
    ended = cast(tasks.TaskEnded, context.past[end])
    context.recall(state, [ended.added])
    terms, completed = cast(tasks.TaskAdded, context.past[ended.added]).terms, isinstance(ended, tasks.TaskCompleted)
    draft.add(
        tasks.TaskRevived(id, added=ended.added, terms=terms, handoff=ended.handoff, completed=completed, cause=end)
    )
    return Task(id, ended.added, terms, [], handoff=ended.handoff), ended.agent


def _follow(draft: Draft, task: Task, group: Group, reason: str) -> str | None:
    """What became of the task, if anything."""
    if group == "completed":
        draft.add(ending(tasks.TaskCompleted, task), reason)
        return "completed"
    if group == "cancelled":
        draft.add(ending(tasks.TaskDissolved, task), reason)
        return "dissolved"
    if group == "backlog" and not task.blocked:
        draft.add(tasks.TaskBlocked(task.id, task.assignee, cause=task.seq), reason)
        return "blocked"
    if group != "backlog" and task.blocked:
        draft.add(tasks.TaskReopened(task.id, task.assignee, cause=task.blocked))
        return "no longer blocked"
    if group == "unstarted" and task.assignee:
        draft.add(tasks.TaskReleased(task.id, task.assignee, cause=task.seq))
        return "put back"
    return None


def _follow_with_tasks(draft: Draft, item: Item, group: Group, reason: str) -> list[tuple[str | None, str, str]]:
    """For each task that changed: who is to hear of it, its id and what became of it."""
    state, changes = draft.state, list[tuple[str | None, str, str]]()
    # A task with two items may have followed the other in this same decision.
    done = {event.task for event in draft.made(tasks.TaskEvent)}
    live = [state.board.open[id] for id in item.tasks if id in state.board.open]
    for task in live:
        if task.id not in done and (became := _follow(draft, task, group, reason)):
            changes.append((task.assignee, task.id, became))
    last = next(reversed(item.tasks), None)
    if last and not live and last not in done and item.ours in ENDED and item.ours != group:
        task, agent = _revive(draft, last)
        changes.append((agent, last, _follow(draft, task, group, reason) or "open again"))
    return changes


def _move(draft: Draft, name: str, seen: Sighting) -> None:
    state, item, group = draft.state, draft.state.plane.items[name], seen.group
    where = first_line(seen.state, 60)
    reason = f"Someone moved {seen.key} to {where} in Plane."
    changes = _follow_with_tasks(draft, item, group, reason)
    missed = item.intent in state.intents.missed
    if missed and group in ENDED:
        draft.add(IntentsDismissed((item.intent,), cause=item.intent), reason)
    elif item.dismissed and not (missed or item.tasks or group in ENDED):
        draft.add(IntentsRestored((item.intent,), cause=item.intent))
    seq = draft.add(events.ItemMoved(name, seen.key, group), where)
    if item.ours not in (item.settled, group):
        reason += " That wins over the change that was made here meanwhile."
    for agent, id, became in changes:
        if agent and agent != ZERO and is_reachable(state, agent):
            stop = id in state.board.open and became != "no longer blocked"
            advice = " Stop work on it." if stop else " Go on with it." * (id in state.board.open)
            draft.tell(agent, f"{reason} {id} is {became}.{advice}", seq, urgent=stop)
    _tell_zero(draft, item, group, " ".join([reason, *[f"{id} is {became}." for _, id, became in changes]]), seq)


def _tell_zero(draft: Draft, item: Item, group: Group, news: str, seq: int) -> None:
    """It is woken only for what it must act on. A task that has become ready wakes it anyway."""
    live, calls = draft.state.board.open, []
    holders = {live[id].assignee for id in item.tasks if id in live} - {None}
    if (
        group in ("unstarted", "started")
        and item.intent
        and (item.intent in draft.state.intents.missed or not item.tasks)
    ):
        context, intent = draft.context, item.intent
        context.recall(draft.state, [intent])
        calls.append(f"Its intent, {id_of(context.past[intent])}, still needs a task.")
    elif group == "started" and not holders:
        calls.append("No agent holds it.")
    if group == "cancelled" and (later := [one.id for one in live.values() if item.tasks.keys() & one.waits_for]):
        calls.append(f"That holds up {some(later)}: see `sisobus task after`.")
    draft.tell(ZERO, " ".join([news, *calls]), seq, quiet=not calls and ZERO not in holders)


@decides(RecordSightings)
def record_sightings(command: RecordSightings, state: State, context: Context) -> list[Record]:
    draft, plane = Draft(state, context), state.plane
    if command.since != plane.since:
        raise stale(Ref("plane", state.team, command.since))
    for seen in {one.key: one for one in command.sightings if one.key in plane.of_key}.values():
        item = plane.items[name := plane.of_key[seen.key]]
        progress = progress_of(state, Ref("plane", name, plane.since))
        if progress.attempt and progress.attempt.mark == seen.group != item.theirs and not progress.dead:
            draft.add(events.ItemWritten(name, seen.key, seen.group, cause=progress.attempt.seq))
        elif seen.group != item.theirs and state.standing != "dissolved":
            _move(draft, name, seen)
        elif seen.group != item.theirs or item.gone:
            draft.add(
                events.ItemMoved(name, seen.key, seen.group, seen.group == item.theirs), first_line(seen.state, 60)
            )
    for keys in command.twins:
        if (ours := [key for key in keys if key in plane.of_key]) and not plane.twins.keys() >= {*keys}:
            seq = draft.add(events.TwinsFound(tuple(keys)))
            others = some(key for key in keys if key != ours[0])
            draft.tell(
                OPERATOR, f"Plane has made {ours[0]} more than once. Only that is followed: delete {others}.", seq
            )
    return draft.records
