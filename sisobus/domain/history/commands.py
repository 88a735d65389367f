from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from sisobus.domain.command import OPERATORS, READERS, Command, Seconds, Seq
from sisobus.domain.effects.state import DeadLetter
from sisobus.domain.teams.commands import Member

FOLLOW_SECONDS = 3600

Since = Seq | Literal["now"]
"""The event after which to begin."""

Entry = dict[str, Any]
"""An event as it is stored, with its `body` and `id` if it has text."""


class Page(Struct, frozen=True):
    events: list[Entry]
    seq: int
    """With `commit`, the cursor to give as `since` for the next page."""
    commit: str
    more: bool


class StateView(Struct, frozen=True):
    team: str
    seq: int
    digest: str
    agents: list[Member]
    inboxes: dict[str, list[str]]
    dead_letters: list[DeadLetter]
    events: dict[str, int]


class Checkpoint(Struct, frozen=True):
    team: str
    seq: int
    commit: str
    digest: str


class ReadLog(Command[Page]):
    """A page of the events after `since`, waiting up to `wait` seconds if there is none yet.

    `type` is a type or a family, or several with commas between.
    """

    route = "log"
    allowed = READERS

    since: Since = 0
    commit: str | None = None
    type: str | None = None
    agent: str | None = None
    wait: Seconds = 0

    def after(self, page: Page, follow: bool) -> "ReadLog | None":
        """What to ask next. A first page must not wait: asked again after a crash, its `now` would skip events."""
        if not (page.more or follow):
            return None
        return structs.replace(self, since=page.seq, commit=page.commit, wait=FOLLOW_SECONDS if follow else 0)


class ShowState(Command[StateView]):
    """The team as it is, or as it was after the event `seq` or at the time `at`."""

    route = "state"
    method = "state"
    allowed = READERS

    seq: Seq | None = None
    at: Annotated[datetime, Meta(tz=True)] | None = None

    def patience(self) -> float:
        return 600  # The first time, the past is folded from the first event.


class Why(Command[list[Entry]]):
    """An event, then its cause, and so on back to the first."""

    route = "why"
    allowed = READERS

    seq: Seq


class TakeCheckpoint(Command[Checkpoint]):
    """The hub's head and digest, for `replay` to compare its own with."""

    route = "replay/checkpoint"
    allowed = OPERATORS


class AdoptReplay(Command[None]):
    """Take over the snapshot and index that a replay built, and rebuild the inbox streams."""

    route = "replay/adopt"
    allowed = OPERATORS

    replay: Annotated[str, Meta(pattern=r"^replay-[a-z0-9_]+$")]
    matched: bool = False
    """The hub's own state proved right, so it need not load the replay's."""

    def patience(self) -> float:
        return 120
