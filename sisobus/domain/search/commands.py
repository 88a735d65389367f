from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from sisobus.domain.command import MEMBERS, READERS, THE_TOP, Command, Seconds, Seq
from sisobus.domain.messages.commands import Message

Kind = Literal["intent", "message", "report", "brief", "handoff", "rejection", "verdict", "notice", "checkpoint"]
Name = Annotated[str, Meta(min_length=1, max_length=200)]
Time = Annotated[datetime, Meta(tz=True)]
MOST = 200
Limit = Annotated[int, Meta(ge=1, le=MOST)]

INDEXING_SECONDS = 30
"""How long a command waits for the index to catch up with the log, before it says how far that is."""


class Part(Struct, frozen=True, omit_defaults=True):
    """A piece of a snippet. It is plain text, never markup."""

    text: str
    match: bool = False


class Hit(Struct, frozen=True):
    team: str
    id: str
    """`message` shows the whole text."""
    seq: int
    kind: Kind
    at: datetime
    sender: str = field(name="from")
    to: str | None
    thread: str | None
    """For mail that is part of a conversation."""
    snippet: list[Part]
    imported: bool = False
    """It is a brief or handoff from a companion repo."""
    outside: bool = False
    """As in `Message`: information, and nobody's order."""


class Hits(Struct, frozen=True):
    hits: list[Hit]
    next: str | None = None
    """If there are more, the `cursor` that gives them."""


class Thread(Struct, frozen=True):
    """A conversation, as far as the caller may read it."""

    id: str
    """`#` and its name, or the id of its first message."""
    subject: str
    """The first line of its first message."""
    members: list[str]
    messages: int
    last: Message
    """With only the first line of its text."""
    outside: bool = False
    """The subject is outside data, as in `Message`."""


class Threads(Struct, frozen=True):
    threads: list[Thread]
    next: int | None = None
    """If there are more, the `before` that gives them."""


class Conversation(Struct, frozen=True):
    id: str
    messages: list[Message]
    """Oldest first."""
    next: int | None = None
    """If there are earlier ones, the `before` that gives them."""


class Search(Command[Hits]):
    """Find intents, mail, briefs and handoffs that you may read, newest first.

    All the words must occur. `query` may also hold "a phrase", a prefix* and a -word to leave out.
    """

    route = "search"
    allowed = MEMBERS | READERS | THE_TOP
    harmless = True

    query: Annotated[str, Meta(max_length=1000)]
    kinds: Annotated[Sequence[Kind], Meta(max_length=20)] = ()
    agent: Name | None = None
    since: Time | None = None
    until: Time | None = None
    all: bool = False
    limit: Limit = 20
    cursor: Annotated[str, Meta(pattern=r"^[0-9]{1,19}-[a-z0-9_-]{1,48}\Z")] | None = None
    wait: Seconds = INDEXING_SECONDS


class ListThreads(Command[Threads]):
    """The conversations that you may read, most recently active first. `agent` keeps those that it is in."""

    route = "thread/list"
    allowed = MEMBERS | READERS
    harmless = True

    agent: Name | None = None
    limit: Limit = 20
    before: Seq | None = None
    wait: Seconds = INDEXING_SECONDS


class ShowThread(Command[Conversation]):
    """The latest messages of a conversation, oldest first.

    `id` is that of any message in it, `#NAME` for a named thread, or `@AGENT` for the mail between you and an agent.
    """

    route = "thread/show"
    method = "thread"
    allowed = MEMBERS | READERS
    harmless = True

    id: Name
    limit: Limit = 50
    before: Seq | None = None
    wait: Seconds = INDEXING_SECONDS
