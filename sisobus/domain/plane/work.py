"""The commands with which the worker asks what Plane is owed, and records what it did and saw."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sisobus.domain.command import WORKERS, Command, Write
from sisobus.domain.effects.state import Attempt
from sisobus.domain.effects.work import Ref
from sisobus.domain.plane.state import Group
from sisobus.domain.teams.state import Tracker

Step = Literal["create", "find", "move", "comment", "check"]


class Sighting(Struct, frozen=True):
    key: str
    id: str
    group: Group
    state: str


class Project(Struct, frozen=True):
    tracker: Tracker
    since: int
    found: tuple[str, str] | None
    trouble: str


class Chore(Struct, frozen=True):
    """The next step for one item."""

    ref: Ref
    step: Step
    key: str | None
    id: str | None
    external_id: str | None
    """The item's own, if sisobus made it."""
    is_intent: bool
    theirs: Group | None
    group: Group | None
    """To write. None if only an old attempt is to be settled."""
    attempt: Attempt | None
    age: float
    """Of that attempt, in seconds."""
    text: str = ""
    comment_id: str = ""


class Next(Struct, frozen=True):
    chore: Chore | None
    waiting: bool = False
    """Others are owed, but not due."""


class ReadProject(Command[Project | None]):
    route = "worker/plane/project"
    allowed = WORKERS


class NextChore(Command[Next]):
    route = "worker/plane/next"
    allowed = WORKERS

    skip: list[str]
    check: str | None = None
    """A key that a listing lacked. Its item comes first."""


class ListFollowed(Command[list[str]]):
    """The keys of the items that are open here."""

    route = "worker/plane/followed"
    allowed = WORKERS


class RecordProject(Write[None]):
    """Plane's id for the project that these settings name."""

    route = "worker/plane/found"
    allowed = WORKERS

    tracker: Tracker
    id: str


class RecordSightings(Write[None]):
    route = "worker/plane/seen"
    allowed = WORKERS

    since: int
    sightings: Annotated[list[Sighting], Meta(max_length=1000)]
    twins: Sequence[list[str]] = ()


class RecordLink(Write[None]):
    route = "worker/plane/linked"
    allowed = WORKERS

    ref: Ref
    sighting: Sighting


class RecordOutcome(Write[None]):
    route = "worker/plane/outcome"
    allowed = WORKERS

    ref: Ref
    outcome: Literal["commented", "withdrawn", "gone"]


class RecordPlaneTrouble(Write[None]):
    route = "worker/plane/trouble"
    allowed = WORKERS

    reason: str
