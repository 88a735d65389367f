from collections.abc import Sequence
from datetime import datetime
from typing import ClassVar, Literal

from msgspec import field

from sisobus.domain.browser.events import Shot, screenshot_mark
from sisobus.domain.event import AgentEvent, Event
from sisobus.domain.ids import seq_of
from sisobus.domain.intents.events import intent_marks

Doer = Literal["owner", "arms", "subagents"]


class Mail(Event):
    """Text for someone's inbox. The text itself is the entry's body."""

    kind: ClassVar[str]

    sender: str = field(name="from")
    to: str
    size: int
    recipients: tuple[str, ...] = ()
    """For a broadcast, who `all` was at the time."""
    reply_to: str | None = None
    thread: str | None = None
    """The id of the first message of the conversation, or `#` and its name."""
    origin: str | None = None
    """For mail from another team or installation, its id there."""
    urgent: bool = False
    quiet: bool = False
    intent: str | None = None
    """For the operator's own words, their id in the ledger."""
    outside: bool = False
    """Its text came over a link, or from a program that is no agent."""

    def wakes(self, parked: bool = False) -> bool:
        """Mail that does not goes along with the next that does."""
        return not (self.quiet or (parked and self.recipients))

    def concerns(self) -> Sequence[str]:
        return self.recipients or (self.to,)

    def refers_to(self) -> Sequence[int]:
        return (seq_of(self.reply_to),) if self.reply_to else ()


class MessageStored(Mail, tag="message.stored"):
    """A message, a reply or a broadcast, which is one event that lists its `recipients`."""

    kind = "message"


class BriefIssued(Mail, tag="brief.issued"):
    """Work going down to an agent."""

    kind = "brief"


class ReportPublished(Mail, tag="report.published"):
    """News going up to the sender's parent."""

    kind = "report"


class HandoffSubmitted(Mail, tag="handoff.submitted"):
    """The closing account of a piece of work, for the sender's parent."""

    kind = "handoff"
    marked = True

    job: str | None = None
    task: str | None = None
    done_by: Doer = "owner"
    failed: bool = False
    harvested: bool = False
    """It was the closing line of a reply, not a command."""
    cites: str | None = None
    """The intent that the work was for."""
    screenshots: tuple[Shot, ...] = ()

    def marks(self) -> Sequence[str]:
        return [*intent_marks(self.cites), *[screenshot_mark(shot.id) for shot in self.screenshots]]


class HandoffRejected(Mail, tag="handoff.rejected"):
    """The work goes back to whoever did it, with the reason."""

    kind = "rejection"

    job: str | None = None
    task: str | None = None


class VerdictSent(Mail, tag="approval.sent"):
    """Word of an approval or a denial. Nobody can write one by hand, so its kind is proof."""

    kind = "verdict"

    reopens: bool = False
    """It denies a handoff, so only a later reply can be the result."""


class IntentPassed(Mail, tag="intent.passed"):
    """The operator's words, which the top Agent Zero sent down as they were recorded."""

    kind = "intent"


class NoticeIssued(Mail, tag="notice.issued"):
    """Word from the bus itself: a bounce, a dead letter, stuck mail, an awaited stop, a turn to take up again."""

    kind = "notice"


AnyMail = (
    MessageStored
    | BriefIssued
    | ReportPublished
    | HandoffSubmitted
    | HandoffRejected
    | VerdictSent
    | IntentPassed
    | NoticeIssued
)


class TrailEvent(AgentEvent):
    messages: tuple[int, ...]

    def refers_to(self) -> Sequence[int]:
        return self.messages


class MessagesSent(TrailEvent, tag="message.sent"):
    """Mail was handed to the recipient's pane or harness."""

    channel: str
    awaits_receipt: bool = False
    mark: str = ""


class MessagesLost(TrailEvent, tag="message.lost"):
    """The harness's own channel took mail that then never showed up. It is owed again, by typing."""

    reason: str


class MessagesStalled(TrailEvent, tag="message.stalled"):
    """Mail has waited too long, and the operator is told."""

    reason: str


class MessagesTaken(TrailEvent, tag="message.taken"):
    """A consumer took mail, which is hidden from the others until it is acked or the time is up."""

    until: datetime


class Settled(TrailEvent):
    """The messages leave the inbox."""


class MessagesReceived(Settled, tag="message.received"):
    """The recipient has the mail, on its own `evidence`: `ack`, `reply` or `transcript`."""

    evidence: Literal["ack", "reply", "transcript"]


class MessagesBounced(Settled, tag="message.bounced"):
    """The mail will never be received."""

    reason: str


class MessagesForwarded(Settled, tag="message.forwarded"):
    """Mail for another team is now on that team's log, under these ids."""

    ids: tuple[str, ...]
