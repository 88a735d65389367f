"""Which events are texts that a search finds, and what it says of each."""

from collections.abc import Sequence
from datetime import datetime
from typing import cast

from msgspec import Struct

from sisobus.domain.companion.events import PaperImported, carried_in
from sisobus.domain.event import Event
from sisobus.domain.ids import id_at, id_of
from sisobus.domain.intents.events import IntentRecorded
from sisobus.domain.jobs.events import CheckpointSaved
from sisobus.domain.messages.events import IntentPassed, Mail, MessageStored
from sisobus.domain.names import OPERATOR
from sisobus.domain.search.commands import Hit, Kind
from sisobus.domain.search.snippets import snippet
from sisobus.domain.search.words import Query


class Text(Struct, gc=False):
    kind: Kind
    at: datetime
    """When it was written, which for an imported or captured one is before it was stored."""
    sender: str
    to: str | None
    words: str
    recipients: Sequence[str] = ()
    echo: bool = False
    """It is mail whose words are also an intent, and one hit is enough."""


def text_of(event: Event, body: bytes) -> Text | None:
    if isinstance(event, IntentPassed):
        return None  # The intent just before it has the same words.
    if isinstance(event, Mail):
        echo = isinstance(event, MessageStored) and event.intent is not None
        return Text(cast(Kind, event.kind), event.at, event.sender, event.to, body.decode(), event.recipients, echo)
    if isinstance(event, IntentRecorded):
        return Text("intent", event.said_at or event.at, OPERATOR, event.to, body.decode())
    if isinstance(event, CheckpointSaved):
        return Text("checkpoint", event.at, event.agent, None, body.decode())
    if isinstance(event, PaperImported):
        paper = carried_in(body)
        return Text(event.kind, event.written_at, paper.facts.get("from", ""), paper.facts.get("to"), paper.text)
    return None


def thread_of(event: Event) -> str | None:
    """For an intent, that of the mail that carried it."""
    if isinstance(event, Mail):
        return event.thread or id_of(event)
    if not isinstance(event, IntentRecorded) or event.said_at:
        return None
    if event.source == "bus":
        return event.session or id_at(event.seq - 1, event.commit)
    return event.id if event.origin else None


def pair(one: str, other: str) -> str:
    """The conversation that is all the mail between two names."""
    return f"@{one} {other}" if one < other else f"@{other} {one}"


def hit_from(team: str, event: Event, text: Text, query: Query) -> Hit:
    return Hit(
        team=team,
        id=event.id if isinstance(event, IntentRecorded) else id_of(event),
        seq=event.seq,
        kind=text.kind,
        at=text.at,
        sender=text.sender,
        to=text.to,
        thread=thread_of(event),
        snippet=snippet(text.words, query.wanted),
        imported=isinstance(event, PaperImported),
        outside=isinstance(event, Mail) and event.outside,
    )
