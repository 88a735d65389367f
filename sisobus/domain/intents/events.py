from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from sisobus.domain.event import Event
from sisobus.domain.ids import id_of, seq_of
from sisobus.domain.intents.state import Span

Kind = Literal["prompt", "command"]
Source = Literal["operator", "relayed", "bus", "claude", "codex", "pi"]


def intent_mark(seq: int) -> str:
    return f"~intent {seq}"


def intent_marks(id: str | None) -> Sequence[str]:
    return [intent_mark(seq_of(id))] if id else ()


def said_mark(identity: str) -> str:
    return f"~said {identity}"


class Words(Event):
    size: int


class IntentHeard(Words, tag="intent.heard"):
    """The body is a prompt that reached Agent Zero, who gets this event's id. It joins the ledger once the transcript
    shows that a person wrote it.
    """

    digest: str


class IntentRecorded(Words, tag="intent.recorded"):
    """One message from the operator. The body has it word for word, but for secrets. With `heard`, that is its id."""

    marked = True

    source: Source
    origin: str | None = None
    """For words that came down from the team `top`, their id there."""
    kind: Kind = "prompt"
    said_at: datetime | None = None
    to: str | None = None
    session: str | None = None
    transcript: str | None = None
    identity: str | None = None
    """The same in each transcript that has the message."""
    heard: str | None = None
    """Its id, if Agent Zero was given one before this event."""
    chatter: bool = False
    """It asks for nothing."""
    aside: bool = False
    cut: bool = False
    """It was too large even to set aside, and only the transcript has its end."""
    redacted: int = 0

    @property
    def id(self) -> str:
        return self.heard or id_of(self)

    def marks(self) -> Sequence[str]:
        return [*intent_marks(self.heard), *([said_mark(self.identity)] if self.identity else [])]


class IntentRelayed(Event, tag="intent.relayed"):
    """The intent that is its cause went down from the team `top` to this team."""

    marked = True

    team: str

    def marks(self) -> Sequence[str]:
        return [intent_mark(self.cause or 0)]


class PassageCovered(Event, tag="intent.passage_covered"):
    """A task cites a part of the intent that is this event's cause."""

    left: tuple[Span, ...] = ()
    """The parts that still ask for something."""


class Ruling(Event):
    marked = True

    intents: tuple[int, ...]

    def marks(self) -> Sequence[str]:
        return list(map(intent_mark, self.intents))


class IntentsDismissed(Ruling, tag="intent.dismissed"):
    """Nothing more will be done about them. The body says why."""


class IntentsRestored(Ruling, tag="intent.restored"):
    """They were set aside, dismissed or covered, and now wait to be acted on."""
