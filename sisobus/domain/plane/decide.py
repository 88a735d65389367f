"""Choosing what goes to Plane, and recording how each write ended."""

from typing import cast

from sisobus.domain.draft import Draft
from sisobus.domain.effects.events import EffectRetried
from sisobus.domain.effects.owed import current
from sisobus.domain.errors import Refused
from sisobus.domain.event import Record
from sisobus.domain.intents.citing import cited_intents
from sisobus.domain.intents.events import IntentsDismissed, intent_mark
from sisobus.domain.names import OPERATOR, ZERO, first_line, quoted, some
from sisobus.domain.plane import commands, events, work
from sisobus.domain.plane.groups import ENDED, group_of_task, key_in
from sisobus.domain.plane.owed import dead, tracker_of
from sisobus.domain.plane.state import Group, intent_item
from sisobus.domain.registry import Context, decides, reacts
from sisobus.domain.state import State
from sisobus.domain.tasks import adding
from sisobus.domain.tasks.board import TITLE_CHARACTERS, end_of
from sisobus.domain.tasks.commands import AddTask
from sisobus.domain.tasks.events import TaskAdded, TaskCompleted
from sisobus.domain.teams.events import TeamConfigured


@reacts(TeamConfigured)
def connect(event: TeamConfigured, state: State, context: Context) -> list[Record]:
    if (tracker := event.manifest.tracker) is None or ("tracker" not in event.changed and state.plane.project):
        return []
    project = f"{tracker.workspace}/{tracker.project}"
    return [(events.PlaneConnected(project, not state.plane.project, cause=event.seq), b"")]


@decides(work.RecordProject)
def find_project(command: work.RecordProject, state: State, context: Context) -> list[Record]:
    """The manifest alone forgets nothing: a new name there may be a slip, and an old one may be on another server."""
    plane, tracker, draft = state.plane, command.tracker, Draft(state, context)
    if tracker != state.manifest.tracker or plane.found == (command.id, tracker.project):
        return []
    if plane.found and plane.found[0] != command.id:
        seq = draft.add(events.PlaneConnected(plane.project, anew=True))
        if plane.of_key:
            news = f"{plane.project} at {tracker.url} is another project than the one that was followed in Plane."
            draft.tell(OPERATOR, f"{news} Open tasks get new items there, and the old items are left as they are.", seq)
    draft.add(events.ProjectFound(command.id, tracker.project))
    return draft.records


def _group_now(task: str, state: State, context: Context) -> Group:
    if task in state.board.open:
        return group_of_task(state.board.open[task])
    context.recall(state, [end := end_of(task, state)])
    return "completed" if isinstance(context.past[end], TaskCompleted) else "cancelled"


@decides(commands.PickIntents)
def pick(command: commands.PickIntents, state: State, context: Context) -> list[Record]:
    tracker_of(state)
    context.recall(state, [seq for marked in context.marked.values() for seq in marked])
    draft = Draft(state, context)
    for seq, id in {intent.seq: id for id, intent in cited_intents(command.ids, state, context).items()}.items():
        if (item := state.plane.items.get(intent_item(seq))) and item.gone:
            key = item.key or state.plane.imported.get(seq)
            raise Refused(
                "item_gone", f"{id} was {key}, which someone deleted or archived. Restore it in Plane, if need be."
            )
        if item is None:
            linked = [context.past[one] for one in context.marked.get(intent_mark(seq), ())]
            tasks = {one.task: _group_now(one.task, state, context) for one in linked if isinstance(one, TaskAdded)}
            dismissed = seq not in state.intents.missed and any(isinstance(one, IntentsDismissed) for one in linked)
            draft.add(events.IntentPicked(tasks, dismissed, cause=seq))
    return draft.records


def picked(command: commands.PickIntents, state: State, context: Context) -> list[commands.Picked]:
    intents, tracker = cited_intents(command.ids, state, context), tracker_of(state)
    keys = {id: state.plane.key_of_intent(intent.seq) for id, intent in intents.items()}
    return [commands.Picked(id, key, tracker.address_of(key) if key else None) for id, key in keys.items()]


def key_to_take(command: commands.TakeItem, state: State, context: Context) -> str:
    project = tracker_of(state).project
    if (key := key_in(command.item, state)) is None:
        raise Refused(
            "unknown_item", f"{quoted(command.item)} is no key of the project. Give one such as {project}-13."
        )
    return key


@decides(commands.AddTakenTask)
def take(command: commands.AddTakenTask, state: State, context: Context) -> list[Record]:
    asked, draft = command.take, Draft(state, context)
    key = key_to_take(asked, state, context)
    item = state.plane.items.get(state.plane.name_of_key(key))
    if held := [task for task, group in (item.tasks if item else {}).items() if group not in ENDED]:
        raise Refused("item_taken", f"{key} has {some(held)} already. For one more, use `task add --tracker {key}`.")
    title = first_line(" ".join(command.title.split()), TITLE_CHARACTERS) or key
    task = AddTask(title, command.description, tracker=key, domain=asked.domain, member=asked.member)
    task.repository = asked.repository
    adding.add(draft, task)
    return draft.records


@decides(commands.SyncPlane)
def revive(command: commands.SyncPlane, state: State, context: Context) -> list[Record]:
    tracker_of(state)
    return [(EffectRetried(name, "plane"), b"") for name in dead(state)]


@decides(work.RecordLink)
def link(command: work.RecordLink, state: State, context: Context) -> list[Record]:
    """It counts as made in the state that was asked for. If it is in another by now, that is a person's move."""
    name, seen, attempt = command.ref.agent, command.sighting, current(command.ref, state).attempt
    item = state.plane.items[name]
    group = cast(Group, attempt.mark) if attempt and item.id is None else seen.group
    return [(events.ItemLinked(name, seen.key, seen.id, group, cause=item.source or None), b"")]


@decides(work.RecordOutcome)
def record_outcome(command: work.RecordOutcome, state: State, context: Context) -> list[Record]:
    name, attempt, draft = command.ref.agent, current(command.ref, state).attempt, Draft(state, context)
    item = state.plane.items[name]
    if command.outcome == "withdrawn":
        draft.add(events.AttemptWithdrawn(name, item.key, cause=attempt.seq if attempt else None))
    elif command.outcome == "commented":
        draft.add(events.ItemCommented(name, item.key, cause=item.comments[0]))
    elif not item.gone:
        seq = draft.add(events.ItemGone(name, item.key, cause=item.source or None))
        what = "was deleted or archived in Plane, and is not made again" if item.id else "is not in Plane"
        if tasks := [task for task in item.tasks if task in state.board.open]:
            text = f"{item.key} {what}. Without it, {some(tasks)} will go on unless you run `sisobus task drop`."
            draft.tell(ZERO if state.agents[ZERO].launch else OPERATOR, text, seq)
    return draft.records


@decides(work.RecordPlaneTrouble)
def record_trouble(command: work.RecordPlaneTrouble, state: State, context: Context) -> list[Record]:
    reason = command.reason[:500]
    return [(events.PlaneTroubled(reason), b"")] if reason != state.plane.trouble else []
