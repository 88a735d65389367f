"""What tasks and intents amount to in Plane's terms."""

import re

from sisobus.domain.plane.state import Group, Item
from sisobus.domain.state import State
from sisobus.domain.tasks.state import Task

ENDED = ("completed", "cancelled")


def group_of_task(task: Task) -> Group:
    return "backlog" if task.blocked else "started" if task.assignee else "unstarted"


def group_of_item(item: Item, state: State) -> Group:
    groups = set(item.tasks.values())
    if item.intent in state.intents.missed or not (groups or item.dismissed):
        groups.add("unstarted" if groups else "backlog")  # Some of what was asked for has no task yet.
    if not groups.difference(ENDED):
        return "completed" if "completed" in groups else "cancelled"
    if "started" in groups or ("completed" in groups and "unstarted" in groups):
        return "started"
    return "unstarted" if "unstarted" in groups else "backlog"


def key_in(cited: str | None, state: State) -> str | None:
    """The key of one of the project's items, from how people cite one: `labs-13`, or its address."""
    if cited is None or (tracker := state.manifest.tracker) is None:
        return None
    address = rf"https?://\S+/{re.escape(tracker.workspace)}/browse/"
    found = re.fullmatch(rf"(?i)(?:{address})?{re.escape(tracker.project)}-0*([1-9][0-9]{{0,8}})/?", cited.strip())
    return f"{tracker.project}-{found[1]}" if found else None
