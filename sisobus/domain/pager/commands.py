from datetime import datetime
from typing import Literal

from msgspec import Struct

from sisobus.domain.command import OPERATORS, Command, Write

Channel = Literal["webhook", "command"]


class Alarm(Struct, frozen=True):
    """One occurrence of something that needs a person."""

    id: str
    kind: str
    text: str
    command: str | None = None
    agent: str | None = None
    quotes: int | None = None
    """The event whose body goes on from the text."""
    waits_from: datetime | None = None
    """Its start, if the operator gets a moment to see it unpaged."""


class Tried(Struct, frozen=True):
    channel: Channel
    trouble: str | None
    """None if it took the page."""


class OwedPage(Struct, frozen=True):
    team: str
    id: str
    at: datetime
    alarms: list[str]
    trouble: str | None


class PagerStatus(Struct, frozen=True):
    channels: list[Channel]
    last_sent: datetime | None
    owed: list[OwedPage]


class ShowPager(Command[PagerStatus]):
    """How the operator is paged, and the pages that the pager has not taken yet."""

    route = "pager/status"
    method = "pager_status"
    allowed = OPERATORS
    system = True


class TryPager(Command[list[Tried]]):
    """Send a test page by the webhook and the command, and say how each took it. Nothing is stored."""

    route = "pager/test"
    allowed = OPERATORS
    system = True

    def patience(self) -> float:
        return 30


class ReviewAlarms(Write[None]):
    """Only the hub issues it: clear the alarms that are over, and raise a page for the new ones."""

    allowed = OPERATORS

    outside: list[Alarm]
    """Those that this log cannot know of."""


class RecordPage(Write[None]):
    """Only the hub issues it, after trying the pager."""

    allowed = OPERATORS

    page: str
    trouble: str | None
