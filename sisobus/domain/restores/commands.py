from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from sisobus.domain.command import OPERATORS, READERS, Command, Line, Seq, Write
from sisobus.domain.restores.events import Spans
from sisobus.domain.restores.state import LastBackup
from sisobus.domain.state import Head


class Cut(Struct, frozen=True):
    installation: str
    heads: dict[str, Head | None]
    """By log. None for one that has stopped."""


class TakeCut(Command[Cut]):
    """The head of every log at one instant, up to which `backup` copies them."""

    route = "backup/cut"
    allowed = OPERATORS
    system = True


class RecordBackup(Write[None]):
    """Note that `backup` has written a file, so that `doctor` and `mend` can name it."""

    route = "backup/record"
    allowed = OPERATORS
    system = True

    backup: Line
    file: Annotated[str, Meta(min_length=1, max_length=4096)]
    events: Seq


class Backups(Struct, frozen=True):
    last: LastBackup | None
    suspended: list[str]
    """The names of the service tokens that wait to be readmitted."""


class ShowBackups(Command[Backups]):
    """The last backup, and the service tokens that a restore has suspended."""

    route = "backups"
    method = "backups"
    allowed = READERS
    system = True


class Held(Struct, frozen=True):
    team: str
    reason: str | None
    """None if the team is not on hold."""
    effects: list[str]
    """What would go ahead, each in a few words."""


class ShowHold(Command[Held]):
    """Why the team is on hold, and what releasing it would set going."""

    route = "hold"
    method = "hold"
    allowed = READERS


class Release(Write[bool]):
    """End the hold that follows a restore, so that deliveries and other effects go ahead. False if there was none."""

    route = "release"
    allowed = OPERATORS


class ReadmitToken(Write[None]):
    """Let the service tokens of this name, which a restore suspended, work again."""

    route = "release/token"
    allowed = OPERATORS
    system = True

    name: Line


class CheckLog(Command[None]):
    """Read an event that another process found damaged. If it is, its team stops."""

    route = "mend/check"
    allowed = OPERATORS
    system = True

    log: Line
    seq: Seq


class AdoptMend(Command[None]):
    """Put the entries that `mend` has left in the data folder into a stopped log, and load it again."""

    route = "mend/adopt"
    allowed = OPERATORS
    system = True

    log: Line
    plan: Annotated[str, Meta(pattern=r"^[0-9a-f]{12}\Z")]

    def patience(self) -> float:
        return 3600


class NoteRestore(Write[None]):
    """Only `restore` issues it, on a log that is not in place yet."""

    allowed = OPERATORS

    backup: str
    taken: datetime


class NoteMend(Write[None]):
    """Only `mend` issues it, on a log that is not in place yet."""

    allowed = OPERATORS

    backup: str | None = None
    recovered: Spans = ()
    texts_lost: Spans = ()
    events_lost: Spans = ()
    doubt: str | None = None
    """Why events may be missing from its end."""
