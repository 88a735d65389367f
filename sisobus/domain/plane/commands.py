from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from sisobus.domain.command import MEMBERS, READERS, ROOTS, THE_TOP, Command, Line, Seconds, Write
from sisobus.domain.errors import Refused
from sisobus.domain.ids import seq_of
from sisobus.domain.intents.events import intent_mark
from sisobus.domain.tasks.commands import TaskView

ANSWER_SECONDS = 60


class Picked(Struct, frozen=True):
    id: str
    plane: str | None
    """None until Plane has answered."""
    url: str | None


class PlaneStatus(Struct, frozen=True):
    project: str
    url: str
    items: int
    owed: int
    """Items with a write that Plane has yet to take."""
    dead_letters: int
    gone: list[str]
    twins: list[str]
    trouble: str | None
    rest_seconds: int = 0
    """Until the rate limit lets Plane be asked again."""


class PickIntents(Write[list[Picked]]):
    """Make intents work items in Plane. Do it before adding their tasks, which then share the item."""

    route = "plane/add"
    allowed = ROOTS
    harmless = True

    ids: Annotated[Sequence[Line], Meta(min_length=1, max_length=1000)]
    wait: Seconds = 5

    def marks(self) -> Sequence[str]:
        try:
            return [intent_mark(seq_of(id)) for id in self.ids]
        except Refused:
            return ()  # The decision says what is wrong with it.


class TakeItem(Write[TaskView]):
    """Add a task for an existing work item, by its key such as LABS-13, with its title and description."""

    route = "plane/take"
    allowed = ROOTS
    harmless = True

    item: Line
    domain: str | None = None
    repository: str | None = None
    member: str | None = None

    def patience(self) -> float:
        return ANSWER_SECONDS


class AddTakenTask(Write[None]):
    """`plane take`, once the item has been read. It has no route: only the hub issues it."""

    allowed = ROOTS
    needs = "task"

    take: TakeItem
    title: str
    description: str

    def content(self) -> TakeItem:
        return self.take


class SyncPlane(Write[PlaneStatus]):
    """Read every item now, try again what was given up, and wait until nothing is owed."""

    route = "plane/sync"
    allowed = ROOTS

    wait: Seconds = 120


class ShowPlane(Command[PlaneStatus]):
    """How the sync stands. With `check`, after Plane has been asked."""

    route = "plane/status"
    method = "plane_status"
    allowed = MEMBERS | READERS | THE_TOP
    harmless = True

    check: bool = False

    def patience(self) -> float:
        return ANSWER_SECONDS * self.check
