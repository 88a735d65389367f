"""It reads the board and the ledger as they are after each event, so it is signed up after their `evolve`."""

from collections.abc import Container

import sisobus.domain.intents.evolve
import sisobus.domain.tasks.evolve  # noqa: F401
from sisobus.domain.companion.events import IntentImported
from sisobus.domain.effects.events import EffectRetried
from sisobus.domain.effects.state import effect_id
from sisobus.domain.event import Event
from sisobus.domain.ids import seq_of
from sisobus.domain.intents import events as intents
from sisobus.domain.messages.events import BriefIssued, HandoffSubmitted
from sisobus.domain.plane import events
from sisobus.domain.plane.groups import group_of_item, group_of_task, key_in
from sisobus.domain.plane.state import PREFIX, Group, Item, Plane, intent_item
from sisobus.domain.registry import evolves
from sisobus.domain.state import State
from sisobus.domain.tasks import events as tasks
from sisobus.domain.tasks.state import Task


def _update(state: State, name: str, event: Event) -> None:
    plane = state.plane
    if (item := plane.items.get(name)) is None:
        return
    item.ours = group_of_item(item, state)
    if item.ours == item.theirs:
        item.settled = item.ours
    if not item.gone and (item.id is None or item.comments or item.ours != item.settled):
        plane.owed[name], plane.changed = None, event.seq
    else:
        plane.owed.pop(name, None)


def _join(state: State, name: str, task: str, group: Group) -> None:
    state.plane.items[name].tasks[task] = group
    if name not in (names := state.plane.of_task.setdefault(task, [])):
        names.append(name)


def _add_intent(state: State, seq: int, event: Event) -> None:
    if (name := intent_item(seq)) not in state.plane.items:
        key = key_in(state.plane.imported.get(seq), state)
        state.plane.items[name] = Item(intent=seq, key=key) if key else Item(seq, seq)
        _update(state, name, event)


def _drop_intent(state: State, seq: int) -> None:
    """Unless Plane may know of it."""
    item = state.plane.items.get(name := intent_item(seq))
    if item and not (item.id or item.tasks or effect_id("plane", name) in state.effects):
        del state.plane.items[name]
        state.plane.owed.pop(name, None)


def _takes_all(state: State) -> bool:
    return bool(state.plane.project and state.manifest.tracker and state.manifest.tracker.intents == "all")


def _add_task(state: State, task: Task, event: Event, old_keys: Container[str] = ()) -> None:
    """A key is read only once, and not if it meant an item of the last project: it may be a stranger's by now."""
    plane, by, names = state.plane, task.terms.authority, []
    if (key := key_in(by.tracker, state)) and key not in old_keys and task.id not in plane.of_task:
        names.append(name := plane.name_of_key(key))
        item = plane.items.setdefault(name, Item())
        item.key, item.gone = key, item.gone and item.id is not None  # One that was not there may be by now.
    intent = seq_of(by.intent) if by.intent else 0
    # One that is unconfirmed gets its item a second early, or the task would get one of its own.
    if (intent in state.intents.unconfirmed and _takes_all(state)) or key_in(plane.imported.get(intent), state):
        _add_intent(state, intent, event)
    if intent_item(intent) in plane.items:
        names.append(intent_item(intent))
    if not names and task.id not in plane.of_task:
        names.append(name := PREFIX + task.id)
        plane.items[name] = Item(task.seq)
    for name in names:
        _join(state, name, task.id, group_of_task(task))
        _update(state, name, event)


@evolves(events.PlaneConnected)
def connect(state: State, event: events.PlaneConnected) -> None:
    old = state.plane
    if event.anew:
        imported = {seq: key for seq, key in old.imported.items() if key not in old.of_key}
        state.plane = Plane(since=event.seq, imported=imported)
        for item in old.items.values():
            if item.intent and item.source and item.id is None:  # It was picked, and Plane has yet to hear of it.
                _pick(state, item.intent, item.tasks, item.dismissed, event)
    state.plane.project = event.project
    for seq in state.intents.open() if _takes_all(state) else ():
        _add_intent(state, seq, event)
    for task in state.board.open.values():
        _add_task(state, task, event, old.of_key if event.anew else ())


@evolves(events.ProjectFound)
def find_project(state: State, event: events.ProjectFound) -> None:
    def renamed(key: str) -> str:
        return f"{event.identifier}-{key.rpartition('-')[2]}"

    plane = state.plane
    plane.found = event.id, event.identifier
    plane.of_key = {renamed(key): name for key, name in plane.of_key.items()}
    plane.twins = dict.fromkeys(map(renamed, plane.twins))
    for item in plane.items.values():
        item.key = item.key and renamed(item.key)


def _pick(state: State, seq: int, groups: dict[str, Group], dismissed: bool, event: Event) -> None:
    _add_intent(state, seq, event)
    state.plane.items[name := intent_item(seq)].dismissed = dismissed
    for task, group in groups.items():
        _join(state, name, task, group)
    _update(state, name, event)


@evolves(events.IntentPicked)
def pick(state: State, event: events.IntentPicked) -> None:
    _pick(state, event.cause or 0, event.tasks, event.dismissed, event)


@evolves(intents.IntentRecorded)
def take_intent(state: State, event: intents.IntentRecorded) -> None:
    if _takes_all(state) and not (event.chatter or event.aside):
        _add_intent(state, seq_of(event.id), event)


@evolves(IntentImported)
def import_intent(state: State, event: IntentImported) -> None:
    if event.plane:
        state.plane.imported[event.cause or 0] = event.plane
    if event.plane or event.covered:
        _drop_intent(state, event.cause or 0)


@evolves(intents.IntentsDismissed, intents.IntentsRestored)
def follow_ruling(state: State, event: intents.Ruling) -> None:
    for seq in event.intents:
        if _takes_all(state) and seq in state.intents.missed:
            _add_intent(state, seq, event)
        elif _takes_all(state):
            _drop_intent(state, seq)
        if item := state.plane.items.get(intent_item(seq)):
            item.dismissed = isinstance(event, intents.IntentsDismissed)
            _update(state, intent_item(seq), event)


@evolves(intents.PassageCovered, intents.IntentRelayed, BriefIssued)
def follow_coverage(state: State, event: Event) -> None:
    _update(state, intent_item(event.cause or 0), event)


@evolves(tasks.TaskAdded, tasks.TaskRevived, tasks.TaskAssigned, tasks.TaskReleased, tasks.TaskBlocked)
@evolves(tasks.TaskReopened, tasks.TaskFailed, tasks.TaskCompleted, tasks.TaskDissolved)
def follow_task(state: State, event: tasks.TaskEvent) -> None:
    task, plane = state.board.open.get(event.task), state.plane
    if isinstance(event, tasks.TaskAdded) and task and plane.project and state.manifest.tracker:
        _add_task(state, task, event)
    ended: Group = "completed" if isinstance(event, tasks.TaskCompleted) else "cancelled"
    for name in plane.of_task.get(event.task, ()):
        plane.items[name].tasks[event.task] = group_of_task(task) if task else ended
        _update(state, name, event)


@evolves(HandoffSubmitted)
def owe_comment(state: State, event: HandoffSubmitted) -> None:
    for name in state.plane.of_task.get(event.task or "", [])[:1]:
        state.plane.items[name].comments.append(event.seq)
        _update(state, name, event)


def _merge(state: State, name: str, other: str) -> str:
    """A task cited a key before sisobus had recorded it as that of an item of its own."""
    plane = state.plane
    kept, dropped = (name, other) if plane.items[name].source else (other, name)
    item = plane.items.pop(dropped)
    plane.owed.pop(dropped, None)
    plane.items[kept].comments += item.comments
    for task, group in item.tasks.items():
        plane.of_task[task].remove(dropped)
        _join(state, kept, task, group)
    return kept


@evolves(events.ItemLinked)
def link(state: State, event: events.ItemLinked) -> None:
    plane, name, key = state.plane, event.item, event.plane or ""
    item = plane.items[name]
    if item.id:  # It was deleted, and its twin takes its place.
        del plane.of_key[item.key or ""]
    item.key, item.id, item.theirs = key, event.id, event.group
    # Taking on what someone has begun must not move it back.
    begun = not item.source and (not item.tasks or (event.group, item.ours) == ("started", "unstarted"))
    item.settled = item.ours if begun else event.group
    plane.of_key[key] = name = _merge(state, name, plane.of_key[key]) if key in plane.of_key else name
    _update(state, name, event)


@evolves(events.ItemWritten, events.ItemMoved)
def see(state: State, event: events.ItemWritten | events.ItemMoved) -> None:
    item = state.plane.items[event.item]
    item.theirs, item.gone = event.group, False
    if isinstance(event, events.ItemWritten):
        item.settled = event.group
    elif not event.back:
        item.settled = item.ours
    _update(state, event.item, event)


@evolves(events.ItemCommented)
def comment(state: State, event: events.ItemCommented) -> None:
    del state.plane.items[event.item].comments[0]
    _update(state, event.item, event)


@evolves(events.ItemGone)
def lose(state: State, event: events.ItemGone) -> None:
    item = state.plane.items[event.item]
    item.gone, item.key = True, item.key if item.id else None
    _update(state, event.item, event)


@evolves(EffectRetried)
def retry(state: State, event: EffectRetried) -> None:
    if event.effect == "plane":
        state.plane.changed = event.seq


@evolves(events.TwinsFound)
def remember_twins(state: State, event: events.TwinsFound) -> None:
    state.plane.twins |= dict.fromkeys(event.keys)


@evolves(events.PlaneTroubled)
def trouble(state: State, event: events.PlaneTroubled) -> None:
    state.plane.trouble = event.reason
