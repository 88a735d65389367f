from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from sisobus.domain.archive import erased
from sisobus.domain.event import Event
from sisobus.domain.intents.events import intent_mark

PaperKind = Literal["brief", "handoff"]


def origin_mark(origin: str) -> str:
    return f"~origin {origin}"


class Carried(Struct, frozen=True, omit_defaults=True):
    """The body of an import's event, as JSON."""

    facts: dict[str, str] = {}
    """What else its file said, such as its task in the earlier team."""
    text: str = ""


def carried_in(body: str | bytes) -> Carried:
    return erased.parsed(body, Carried) or Carried(text=erased.WHOLE.decode())


class Imported(Event, kw_only=True):
    marked = True

    origin: str
    """Its id in the team that first had it, or a hash for a file that was kept by hand."""
    plane: str | None = None
    """The key of the work item that it had already."""

    def marks(self) -> Sequence[str]:
        return [origin_mark(self.origin)]


class IntentImported(Imported, tag="intent.imported", kw_only=True):
    """The intent that is its cause came from a companion repo. The body is JSON."""

    covered: bool = False
    """It had been acted on there."""

    def marks(self) -> Sequence[str]:
        return [origin_mark(self.origin), *([intent_mark(self.cause or 0)] if self.covered else [])]


class PaperImported(Imported, tag="paper.imported", kw_only=True):
    """A brief or handoff from a companion repo, with a JSON body. It is only history: nobody gets it, and it opens
    no job.
    """

    kind: PaperKind
    written_at: datetime
    intent: str | None = None
    """The origin of the intent that it was for."""
