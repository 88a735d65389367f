"""The commands with which a worker asks what is owed and records what it did."""

from datetime import datetime

from msgspec import Struct

from sisobus.domain.agents.commands import AgentToken
from sisobus.domain.agents.state import Agent, Conversation, Pane
from sisobus.domain.command import WORKERS, Command, Write
from sisobus.domain.effects.state import Attempt, EffectKind
from sisobus.domain.messages.commands import Message
from sisobus.domain.teams.state import Manifest, Surroundings
from sisobus.domain.turns.state import Stop, Turns
from sisobus.domain.usage.state import Urgency
from sisobus.domain.watchdog.state import Ending
from sisobus.domain.workspaces.state import Workspace


class Ref(Struct, frozen=True):
    """Which effect, for which life. Once that life is over, whatever cites it is refused as stale."""

    kind: EffectKind
    agent: str
    life: int


class Mailbox(Struct, frozen=True):
    normal: bool = False
    """Mail is waiting that may start a turn now."""
    urgent: bool = False
    repeats: list[str] = []
    """The ids of waiting mail that may have reached the agent before."""
    pending_for: float | None = None
    """For how many seconds mail has been on its way to this life."""
    unreceived: list[str] = []
    """The ids of mail that was attempted, handed over or is to be repeated, and is still in the inbox."""
    all_received: bool = True
    last_sent: int = 0


class Work(Struct, frozen=True):
    ref: Ref
    agent: Agent | None
    """None for mail to another team, and for a workspace."""
    due: bool
    attempt: Attempt | None
    turns: Turns | None
    mailbox: Mailbox
    manifest: Manifest
    now: datetime
    unanswered: dict[str, str] = {}
    """Its open jobs, each with the id of the mail that it is to answer."""
    held: bool = False
    budget: Urgency = ""
    called_off: bool = False
    """The landing that this step belongs to is not wanted any more."""
    may_rest: bool = False
    """It is to be parked as soon as it is idle."""
    persona: str | None = None
    workspace: Workspace | None = None
    surroundings: Surroundings | None = None
    restarting: bool = False
    """Someone asked for that, so a person who looks at its pane does not put it off."""
    examine: bool = False
    """The watchdog wants its vitals."""


class StepResult(Struct, frozen=True, omit_defaults=True):
    """Of one step in a workspace."""

    problem: str = ""
    output: str = ""
    head: str = ""
    base: str = ""
    start: str = ""
    files: tuple[str, ...] = ()


class Parcel(Struct, frozen=True):
    message: Message
    repeat: bool
    quiet: bool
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
    sluggish: bool = False
    """This agent's next job should go where it holds up no others."""
    pause: float | None = None
    """How long nothing will change, unless an event says otherwise. None leaves that to the backoff."""


class ReadBody(Command[str]):
    route = "worker/body"
    allowed = WORKERS

    seq: int


class ReadParcels(Command[list[Parcel]]):
    """What an attempt that is still open was given to carry."""

    route = "worker/parcels"
    allowed = WORKERS

    attempt: int


class Begin(Write[Begun]):
    route = "worker/begin"
    allowed = WORKERS

    ref: Ref
    mark: str = ""
    only_urgent: bool = False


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
    conversation: Conversation | None = None


class RecordSpawnFailure(Write[None]):
    route = "worker/spawn-failed"
    allowed = WORKERS

    ref: Ref
    account: str
    outage: str | None = None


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


class RecordConversation(Write[None]):
    route = "worker/conversation"
    allowed = WORKERS

    ref: Ref
    conversation: Conversation


class RecordStop(Write[bool]):
    """The result says whether anything came of it."""

    route = "worker/stop"
    allowed = WORKERS

    ref: Ref
    answering: int | None
    stop: Stop
    detail: str = ""


class RecordAnswer(Write[bool]):
    """The agent is idle, with this last reply. The result says whether anything came of it."""

    route = "worker/reply"
    allowed = WORKERS

    ref: Ref
    marker: str
    reply: str
    background: bool = False


class RecordStep(Write[None]):
    route = "worker/step"
    allowed = WORKERS

    ref: Ref
    result: StepResult


class RecordLoss(Write[None]):
    route = "worker/loss"
    allowed = WORKERS

    ref: Ref
    reason: str


class RecordStall(Write[None]):
    route = "worker/stall"
    allowed = WORKERS

    ref: Ref
    reason: str


class RecordSnag(Write[None]):
    route = "worker/snag"
    allowed = WORKERS

    ref: Ref
    reason: str
    silently: bool = False


class BeginPark(Write[None]):
    """With an `objection`, declines the request instead."""

    route = "worker/park"
    allowed = WORKERS

    ref: Ref
    marker: str
    objection: str | None = None
    by_force: bool = False
    """It has not stopped for a budget, so nothing counts as an objection."""


class Wake(Write[None]):
    route = "worker/wake"
    allowed = WORKERS

    ref: Ref


class RecordGone(Write[None]):
    route = "worker/gone"
    allowed = WORKERS

    ref: Ref
    reason: str
    ending: Ending = "quit"
    mid_turn: bool = False
    """By its transcript, which also shows the turns that a person began."""


class RecordForwarded(Write[None]):
    route = "worker/forwarded"
    allowed = WORKERS

    ref: Ref
    attempt: int
    ids: list[str]


class RecordEnded(Write[None]):
    """Nothing is left running of an agent that was being parked or closed."""

    route = "worker/ended"
    allowed = WORKERS

    ref: Ref
    attempt: int
