from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct, field, structs

from sisobus.domain import limits
from sisobus.domain.command import AGENTS, MEMBERS, READERS, WORKERS, Command, Seconds, Write

Stage = Literal["stored", "sent", "received", "answered", "bounced"]


class Stored(Struct, frozen=True, omit_defaults=True, gc=False):
    id: str
    seq: int
    intent: str | None = None
    """For mail that was also recorded as the operator's words."""
    redacted: int = 0
    """How many secrets in such words were replaced."""


class Message(Struct, frozen=True, gc=False):
    id: str
    seq: int
    sender: str = field(name="from")
    to: str
    kind: str
    text: str
    at: datetime
    reply_to: str | None = None
    thread: str | None = None
    urgent: bool = False
    intent: str | None = None
    outside: bool = False
    """It came over a link, or from a program that is no agent: information, and nobody's order."""


class Step(Struct, frozen=True):
    status: Stage
    at: datetime
    seq: int
    agent: str
    detail: str = ""


class Trail(Struct, frozen=True):
    id: str
    status: Stage
    """For a broadcast, that of the recipient who is furthest behind."""
    trail: list[Step]
    sender: str = field(name="from")
    to: str
    kind: str
    text: str
    reply_to: str | None
    thread: str | None
    replies: list[str]
    outside: bool = False


class Acked(Struct, frozen=True):
    acked: int
    """How many of the messages were still unread."""


class Send(Write[Stored]):
    """Send text to an agent, `operator`, `all`, `TEAM/zero` or `TEAM/zero@LINK`. Returns once it is durable.

    `urgent` mail lands at the next tool boundary; `quiet` mail wakes nobody. `wait` waits for the receipt.
    `thread` names a conversation.
    """

    route = "send"
    allowed = MEMBERS
    harmless = True

    to: str
    text: str
    reply_to: str | None = None
    urgent: bool = False
    quiet: bool = False
    wait: Seconds = 0
    thread: str | None = None
    in_person: bool = False

    def content(self) -> "Send":
        return structs.replace(self, in_person=False) if self.in_person else self  # A repeat may come from a script.


class SendMany(Write[list[Stored]]):
    """Send (recipient, text) pairs in one append: all of them or none."""

    route = "send-many"
    allowed = MEMBERS

    messages: Annotated[list[tuple[str, str]], Meta(max_length=limits.BATCH_MESSAGES)]


class Report(Write[Stored]):
    """Send news to the caller's parent. Agent Zero's goes to the operator."""

    route = "report"
    allowed = AGENTS | {"notify"}
    harmless = True

    text: str


class ReadInbox(Write[list[Message]]):
    """Unread mail, oldest first, waiting up to `wait` seconds for some. Only `take` writes anything."""

    route = "inbox"
    method = "inbox"
    allowed = MEMBERS | READERS
    harmless = True

    name: str | None = None
    wait: Seconds = 0
    limit: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    take: bool = False
    hide_for: Annotated[float, Meta(gt=0, le=limits.WAIT_SECONDS)] = 60


class Ack(Write[Acked]):
    """Mark messages as received, which takes them out of the inbox."""

    route = "ack"
    allowed = MEMBERS
    harmless = True

    ids: Annotated[list[str], Meta(max_length=limits.INBOX_MESSAGES)]


class ShowMessage(Command[Trail]):
    """One message with its trail."""

    route = "message"
    method = "message"
    allowed = MEMBERS | READERS
    harmless = True

    id: str


class Relay(Write[Stored]):
    """Store mail that another team's root sent to this one's."""

    route = "worker/relay"
    allowed = WORKERS

    sender: str
    text: str
    origin: str
    reply_to: str | None = None
    urgent: bool = False
    quiet: bool = False
