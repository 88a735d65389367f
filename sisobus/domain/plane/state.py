from typing import Literal

from msgspec import Struct

Group = Literal["backlog", "unstarted", "started", "completed", "cancelled"]
"""Plane's kinds of state. A project may have several states of one kind, between which a move means nothing here."""

PREFIX = "+"
"""Starts an item's name, which stands where an agent's can: `+T3`, `+LABS-13`, or `+I42` for the intent at event 42."""
COMMENT = "comment"
"""The mark of an attempt at one. Any other attempt is marked with the group that it writes."""


def intent_item(seq: int) -> str:
    return f"{PREFIX}I{seq}"


class Item(Struct, omit_defaults=True):
    source: int = 0
    """The event whose body is its text. With none, someone else made it."""
    intent: int = 0
    key: str | None = None
    id: str | None = None
    """Plane's own, once it is linked."""
    tasks: dict[str, Group] = {}
    dismissed: bool = False
    ours: Group = "backlog"
    """What its intent and tasks amount to."""
    theirs: Group | None = None
    """Where it was last seen."""
    settled: Group | None = None
    """What `ours` was when the two last agreed, or a person had the last word. A write is owed once it differs."""
    comments: list[int] = []
    """The handoffs that it lacks."""
    gone: bool = False


class Plane(Struct):
    project: str = ""
    """Its workspace and identifier, as the manifest has them."""
    found: tuple[str, str] | None = None
    """The id and the identifier of the project that the items are in. Only the id tells one project from another."""
    since: int = 0
    items: dict[str, Item] = {}
    of_task: dict[str, list[str]] = {}
    """A task has a second item if its intent was picked after it had got one."""
    of_key: dict[str, str] = {}
    imported: dict[int, str] = {}
    """The keys that intents had in the team that they came from."""
    owed: dict[str, None] = {}
    changed: int = 0
    """The last event that made something owed."""
    twins: dict[str, None] = {}
    trouble: str = ""

    def name_of_key(self, key: str) -> str:
        return self.of_key.get(key, PREFIX + key)

    def key_of_task(self, id: str) -> str | None:
        return self.items[self.of_task[id][0]].key if id in self.of_task else None

    def key_of_intent(self, seq: int) -> str | None:
        return item.key if (item := self.items.get(intent_item(seq))) else self.imported.get(seq)
