from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sisobus.domain.command import OPERATORS, READERS, WORKERS, Command, Seq
from sisobus.domain.history.commands import Entry

RENDER_SECONDS = 120

Verdict = Literal["waiting", "accepted", "rejected", "closed"]
Address = Annotated[str, Meta(max_length=2000)]
"""Where a proxy or a tunnel serves the hub."""


class PageLink(Struct, frozen=True):
    url: str
    """It logs in once."""
    bookmark: str
    code: str
    """The same login, for typing into the form."""
    seconds: int


class LinkToPage(Command[PageLink]):
    """A short-lived link that logs one browser in to the team's page or, with no team, to the list of them."""

    route = "page/link"
    method = "page_link"
    allowed = OPERATORS
    system = True

    url: Address | None = None


class LinkToConsole(Command[PageLink]):
    """A short-lived link that logs one browser in to the console, where it acts as the operator."""

    route = "console/link"
    method = "console_link"
    allowed = OPERATORS
    system = True

    url: Address | None = None


class TeamPage(Struct, frozen=True):
    team: str
    seq: int
    html: str


class RenderPage(Command[TeamPage]):
    """The team's page as it is now."""

    route = "page/render"
    allowed = READERS - WORKERS

    def patience(self) -> float:
        return RENDER_SECONDS


class PageHealth(Struct, frozen=True):
    kept: bool
    """Someone has asked for it since the hub started."""
    trouble: str | None


class CheckPage(Command[PageHealth]):
    """Whether the page is being kept current. Asking renders nothing."""

    route = "page/status"
    allowed = READERS


class HandoffView(Struct, frozen=True):
    id: str
    at: datetime
    sender: str
    to: str
    task: str | None
    intent: str | None
    failed: bool
    verdict: Verdict
    text: str
    screenshots: list[str]
    """The SHA-256 of each."""


class Handoffs(Struct, frozen=True):
    newest: list[HandoffView]
    total: int


class ReadHandoffs(Command[Handoffs]):
    """The last `limit` and all that still wait, newest first."""

    route = "worker/page-handoffs"
    allowed = WORKERS

    limit: Annotated[int, Meta(ge=1, le=1000)]


class ReadEntries(Command[list[Entry]]):
    """These events with their whole text, for a reader that must redact before it cuts."""

    route = "worker/page-entries"
    allowed = WORKERS

    seqs: Annotated[list[Seq], Meta(max_length=1000)]
