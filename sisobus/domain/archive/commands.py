from typing import Annotated, Any

from msgspec import Meta, Struct, field

from sisobus.domain import limits
from sisobus.domain.archive.state import Cut, Segment
from sisobus.domain.command import OPERATORS, Command, Seq, Write

WORK_SECONDS = 3600
"""Both read a whole log. The hub goes on with either if its caller leaves."""


class Shelved(Struct, frozen=True):
    team: str
    archived: int
    """Events up to here are in files, and no longer in Redis."""
    in_redis: int
    files: int
    bytes: int
    folder: str | None
    moved: int = 0
    """How many events this command took out of Redis."""
    trouble: str | None = None


class MoveToArchive(Write[list[Shelved]]):
    """Move a team's events, or every team's, out of Redis's memory into checksummed files. They can still be read."""

    route = "archive"
    method = "archive"
    allowed = OPERATORS
    system = True

    keep: Seq = 0
    """How many of the newest stay in Redis."""

    def patience(self) -> float:
        return WORK_SECONDS


class ShowArchive(Command[list[Shelved]]):
    """How much of a team's log, or of every log, is archived, and whether its files are there."""

    route = "archive/status"
    method = "archive_status"
    allowed = OPERATORS
    system = True

    def patience(self) -> float:
        return 60


class Erased(Struct, frozen=True):
    seq: int
    events: dict[str, list[int]]
    """By team, the events that held it."""
    unreached: list[str]
    """Copies that are left, or may be."""
    record: int | None = None
    """The event that records the erasure. A dry run has none."""


class Erase(Write[Erased]):
    """Remove an event's text, or one secret in it, from every log and file. It cannot be undone."""

    route = "erase"
    allowed = OPERATORS

    seq: Seq
    text: Annotated[str, Meta(max_length=limits.TEXT_BYTES)] | None = None
    """Erase only this, wherever it stands."""
    dry_run: bool = False

    def patience(self) -> float:
        return WORK_SECONDS


class Seal(Write[None]):
    """Only the hub issues it, once the files are on the disk."""

    allowed = OPERATORS

    files: tuple[Segment, ...]
    shelf: str
    folder: str


class BeginErasure(Write[None]):
    """Only the hub issues it, before it changes anything."""

    allowed = OPERATORS

    of: str
    cuts: tuple[Cut, ...] = ()
    elsewhere: dict[str, tuple[int, ...]] = field(default_factory=dict)
    unreached: tuple[str, ...] = ()

    def content(self) -> Write[Any]:
        return BeginErasure(self.of)  # A repeat finds nothing left to cut.


class FinishErasure(Write[None]):
    """Only the hub issues it."""

    allowed = OPERATORS

    began: int
    unreached: tuple[str, ...] = ()
    unattended: bool = False
