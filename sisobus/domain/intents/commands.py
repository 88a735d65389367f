from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from sisobus.domain.command import MEMBERS, OPERATORS, READERS, ROOTS, THE_TOP, WORKERS, Command, Line, Write
from sisobus.domain.intents.events import Kind, Source, said_mark
from sisobus.domain.messages.commands import Send, Stored
from sisobus.domain.tasks.state import TaskStatus
from sisobus.domain.usage.spend import Figures

Ids = Annotated[Sequence[str], Meta(max_length=100_000)]
Time = Annotated[datetime, Meta(tz=True)]
Standing = Literal["missed", "covered", "dismissed", "chatter", "set_aside", "unconfirmed"]

WORDS_BYTES = 8 << 20
"""The most of one message that is kept."""


class Intent(Struct, frozen=True):
    id: str
    at: datetime
    text: str
    """In a list, only the start of one that is set aside and, for an agent, of any long one."""
    kind: Kind
    session: str | None
    source: Source
    """A harness; `bus` for mail sent in person; `operator` for `intent add` in person; or `relayed`."""
    plane: str | None
    by: str
    """Who relayed it, or else `operator`."""
    to: str | None
    transcript: str | None
    team: str
    status: Standing
    missed: bool
    uncovered: list[str]
    """What is left of it, if tasks cite only some passages."""
    tasks: list[str]
    size: int
    redacted: int
    cut: bool
    """It was over 8 MiB, and only the transcript has its end."""


class CitingTask(Struct, frozen=True):
    id: str
    title: str
    status: TaskStatus
    passage: str | None
    plane: str | None
    cost: Figures


class Paper(Struct, frozen=True):
    """A brief, of which `text` is one line, or a handoff."""

    id: str
    at: datetime
    sender: str = field(name="from")
    to: str
    job: str | None
    task: str | None
    text: str


class Dismissal(Struct, frozen=True):
    by: str
    at: datetime
    reason: str


class Trace(Struct, frozen=True):
    intent: Intent
    tasks: list[CitingTask]
    briefs: list[Paper]
    handoffs: list[Paper]
    relayed_to: list[str]
    dismissal: Dismissal | None
    cost: Figures


class AddIntent(Write[Stored]):
    """Record, exactly, words of the operator that came from elsewhere, so that tasks and briefs can cite them.

    For words that were just said to you, it gives the id that they already have.
    """

    route = "intent/add"
    allowed = ROOTS
    harmless = True

    text: str


class ListIntents(Command[list[Intent]]):
    """The operator's words, oldest first, up to the message that you are answering. `missed` ones have no task.

    An agent gets the newest 20 unless it gives a `limit`. With `all`, the top Agent Zero gets every team's.
    """

    route = "intent/list"
    allowed = MEMBERS | READERS | THE_TOP
    harmless = True

    missed: bool = False
    all: bool = False
    limit: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    set_aside: bool = False
    skip: Annotated[int, Meta(ge=0, le=10**9)] = 0


class ShowIntent(Command[Trace]):
    """One intent with its tasks, briefs, handoffs and cost."""

    route = "intent/show"
    method = "intent"
    allowed = MEMBERS | READERS | THE_TOP
    harmless = True

    id: str


class Ruled(Struct, frozen=True):
    intents: int


class DismissIntents(Write[Ruled]):
    """Say why missed intents need no task. Only the operator may name `every` one, or every one `before` a time."""

    route = "intent/dismiss"
    allowed = ROOTS
    harmless = True

    reason: str
    ids: Ids = ()
    every: bool = False
    before: Time | None = None


class RestoreIntents(Write[Ruled]):
    """Bring in what was set aside, or count a dismissed or covered intent as missed again."""

    route = "intent/restore"
    allowed = OPERATORS

    ids: Ids


class RelayIntent(Write[Stored]):
    """For the top Agent Zero: send an intent, unchanged, to the Agent Zero of the team `to`."""

    route = "intent/relay"
    allowed = ROOTS
    harmless = True

    id: str
    to: str


class ReceiveIntent(Write[Stored]):
    """The other team's half of a relay. It has no route: only the hub issues it, with the words from the log."""

    allowed = THE_TOP

    text: str
    origin: str


class Heard(Struct, frozen=True):
    id: str
    start: str
    """Of its text, without secrets: half of one would not be found in the transcript."""


class HearPrompt(Write[Heard]):
    """For Agent Zero's harness, when a prompt arrives. Gives the id that it has if it proves to be the operator's."""

    route = "intent/hear"
    allowed = frozenset({"zero"})

    text: str


class Utterance(Struct, frozen=True, omit_defaults=True):
    identity: Line
    at: Time
    text: str
    kind: Kind = "prompt"
    cut: bool = False
    redacted: int = 0


class Captured(Struct, frozen=True):
    added: int = 0
    set_aside: int = 0
    """Among those added."""
    redacted: int = 0


class CaptureIntents(Write[Captured]):
    """Record messages from one transcript. Those that any transcript has shown before add nothing."""

    route = "intent/capture"
    allowed = OPERATORS | WORKERS

    source: Literal["claude", "codex", "pi"]
    session: Annotated[str, Meta(max_length=500)]
    transcript: Annotated[str, Meta(max_length=5000)]
    said: Annotated[list[Utterance], Meta(max_length=1000)]
    to: Line | None = None

    def marks(self) -> Sequence[str]:
        return [said_mark(one.identity) for one in self.said]


class Say(Write[Stored]):
    """`intent add`, or `send` in person, with its secrets taken out. It has no route: only the hub issues it."""

    allowed = ROOTS

    text: str
    redacted: int = 0
    mail: Send | None = None

    def content(self) -> Write[Stored]:
        return self.mail or AddIntent(self.text)
