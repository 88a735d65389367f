"""The commands with which a worker asks what is owed and records what it did."""

from datetime import datetime

from msgspec import Struct

from sisobus.domain.agents.commands import AgentToken
from sisobus.domain.agents.state import Agent, Pane
from sisobus.domain.command import WORKERS, Command, Write
from sisobus.domain.effects.state import Attempt, EffectKind
from sisobus.domain.messages.commands import Message


class Ref(Struct, frozen=True):
    """Which effect, for which life. Once that life is over, whatever cites it is refused as stale."""

    kind: EffectKind
    agent: str
    life: int


class Work(Struct, frozen=True):
    ref: Ref
    agent: Agent | None
    """None for mail to another team."""
    due: bool
    attempt: Attempt | None
    unreceived: list[str]
    """The ids of the attempt's messages that are still in the inbox."""
    now: datetime


class Parcel(Struct, frozen=True):
    message: Message
    repeat: bool
    answers: str | None
    """For a reply to mail from another team, the id that the mail has there."""


class Begun(Struct, frozen=True):
    attempt: int
    parcels: list[Parcel]


class Look(Command[Work | None]):
    route = "worker/look"
    allowed = WORKERS

    kind: EffectKind
    agent: str


class EndJob(Command[None]):
    """Tells the dispatcher that it may send the next job. Nothing is stored."""

    route = "worker/end-job"
    allowed = WORKERS
    system = True

    job: str


class Begin(Write[Begun]):
    route = "worker/begin"
    allowed = WORKERS

    ref: Ref
    mark: str = ""


class Fail(Write[None]):
    route = "worker/fail"
    allowed = WORKERS

    ref: Ref
    attempt: int | None
    reason: str
    maybe_sent: bool = True


class RecordPane(Write[None]):
    route = "worker/pane"
    allowed = WORKERS

    ref: Ref
    attempt: int
    pane: Pane


class IssueLifeToken(Write[AgentToken]):
    route = "worker/token"
    allowed = WORKERS
    mints_token = True

    ref: Ref

    def again(self) -> "IssueLifeToken":
        return IssueLifeToken(self.ref)


class RecordReady(Write[None]):
    route = "worker/ready"
    allowed = WORKERS

    ref: Ref
    session: str | None = None


class RecordSpawnFailure(Write[None]):
    route = "worker/spawn-failed"
    allowed = WORKERS

    ref: Ref
    account: str


class RecordSent(Write[None]):
    route = "worker/sent"
    allowed = WORKERS

    ref: Ref
    attempt: int
    channel: str
    awaits_receipt: bool


class RecordReceipt(Write[None]):
    route = "worker/receipt"
    allowed = WORKERS

    ref: Ref
    ids: list[str]


class RecordGone(Write[None]):
    route = "worker/gone"
    allowed = WORKERS

    ref: Ref
    reason: str


class RecordForwarded(Write[None]):
    route = "worker/forwarded"
    allowed = WORKERS

    ref: Ref
    attempt: int
    ids: list[str]


class RecordClosed(Write[None]):
    route = "worker/closed"
    allowed = WORKERS

    ref: Ref
    attempt: int
