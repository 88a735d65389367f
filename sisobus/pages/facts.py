"""Reading what the team page shows. Nothing leaves this module unredacted, and nothing is cut before that."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import replace

from sisobus.client.sync import Client
from sisobus.domain.catalogue import EVENT_TYPES
from sisobus.domain.history.commands import Entry
from sisobus.domain.intents.commands import Intent
from sisobus.domain.names import first_line
from sisobus.domain.pages.commands import Handoffs, ReadEntries, ReadHandoffs
from sisobus.domain.tasks.commands import TaskView
from sisobus.domain.teams.commands import Change, Status
from sisobus.domain.teams.digest import line_of
from sisobus.domain.teams.state import Tracker
from sisobus.domain.usage.commands import Cost

T = TypeVar("T")
Clean = Callable[[str], str]

HANDOFFS = 50
CHANGES = 100
ENDED_TASKS = 100


class Facts(msgspec.Struct, frozen=True):
    status: Status
    changed: datetime
    """When the event `status.seq` was stored."""
    project: str | None
    tracker: Tracker | None
    cost: Cost
    tasks: list[TaskView]
    handoffs: Handoffs
    digest: list[Change]
    intents: list[Intent]


def _cleaned(value: T, clean: Clean) -> T:
    """Every string in it, so that a field which is added later is not forgotten."""
    copy: Any = value
    if isinstance(value, str):
        copy = clean(value)
    elif isinstance(value, (list, tuple)):
        copy = type(value)(_cleaned(item, clean) for item in value)
    elif isinstance(value, dict):
        copy = {_cleaned(key, clean): _cleaned(item, clean) for key, item in value.items()}
    elif isinstance(value, msgspec.Struct):
        copy = replace(value, **{name: _cleaned(getattr(value, name), clean) for name in value.__struct_fields__})
    return cast(T, copy)


def _change(team: str, entry: Entry, clean: Clean) -> Change:
    event = msgspec.convert(entry, EVENT_TYPES[entry["type"]])
    line = line_of(_cleaned(event, clean), clean(entry.get("body", "")).encode())
    return Change(team, event.seq, event.at, line)


def _task(bus: Client, task: TaskView, clean: Clean) -> TaskView:
    """A list has only the start of a note."""
    is_whole = re.fullmatch(r"(after T[T0-9, ]+)?", task.note)
    note = task.note if is_whole else bus.task(task.id).note
    return _cleaned(replace(task, note=first_line(clean(note), 200)), clean)


def _intent(intent: Intent, clean: Clean) -> Intent:
    """Only the fields that are shown, since there may be very many."""
    return replace(
        intent,
        text=clean(intent.text),
        uncovered=list(map(clean, intent.uncovered)),
        plane=intent.plane and clean(intent.plane),
        by=clean(intent.by),
        to=intent.to and clean(intent.to),
    )


def gather(bus: Client, clean: Clean) -> Facts:
    cost = bus.cost("day")  # It waits until the transcripts are read, so the status that follows agrees with it.
    status, manifest = bus.status(), bus.setup().manifest
    head, *changes = bus.call(ReadEntries([status.seq, *[change.seq for change in bus.digest(limit=CHANGES)]]))
    return Facts(
        status=_cleaned(status, clean),
        changed=datetime.fromisoformat(head["at"]),
        project=_cleaned(manifest.project, clean),
        tracker=_cleaned(manifest.tracker, clean),
        cost=_cleaned(cost, clean),
        tasks=[_task(bus, task, clean) for task in bus.list_tasks(ended=ENDED_TASKS)],
        handoffs=_cleaned(bus.call(ReadHandoffs(HANDOFFS)), clean),
        digest=[_change(status.team, entry, clean) for entry in changes],
        intents=[_intent(intent, clean) for intent in bus.list_intents()],
    )
