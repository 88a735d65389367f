from collections.abc import Sequence

from msgspec import Struct

from sisobus.domain.event import AgentEvent, Event
from sisobus.domain.names import EVERYONE
from sisobus.domain.usage.spend import Spend
from sisobus.domain.usage.state import Limit


def request_mark(key: str) -> str:
    return f"~request {key}"


class Charge(Struct, frozen=True, gc=False):
    """One response of a model, or what a later copy of it added."""

    key: str
    model: str
    day: str
    spend: Spend


class UsageRecorded(AgentEvent, tag="usage.recorded"):
    """An agent's requests, with their tokens and their price at the time in billionths of a dollar, and its context.

    `meter` is the seq at which the agent joined.
    """

    marked = True

    meter: int
    session: str
    charges: tuple[Charge, ...] = ()
    task: str | None = None
    intent: str | None = None
    context: int | None = None
    skipped: int = 0

    def marks(self) -> Sequence[str]:
        return [request_mark(charge.key) for charge in self.charges]


class ConversationRead(Event, tag="usage.conversation_read"):
    """Its life has ended, and all of it is recorded."""

    conversation: str


class ReadingFailed(Event, tag="usage.reading_failed"):
    """Its cost and words are not being recorded, and the operator is told. With no reason, that is over."""

    conversation: str
    reason: str = ""


class ContextFilled(AgentEvent, tag="context.filled"):
    """Its context is past the limit, and it is told what to do."""

    tokens: int


class ConversationDropped(AgentEvent, tag="context.dropped"):
    """Agent Zero has saved its state, and its next life begins a new conversation."""


class BudgetEvent(Event):
    scope: str
    limit: Limit


class BudgetWarned(BudgetEvent, tag="budget.warned"):
    """The budget is 80% used."""


class BudgetRaised(BudgetEvent, tag="budget.raised"):
    """The operator gave it this limit, in place of the manifest's."""


class BudgetReached(BudgetEvent, tag="budget.reached"):
    """The budget is used up. Nobody under it is spawned or woken, and those who run are parked."""

    used: float
    told: tuple[str, ...] = ()

    def concerns(self) -> Sequence[str]:
        return (EVERYONE,)


class BudgetLifted(Event, tag="budget.lifted"):
    """The stop is over."""

    scope: str

    def concerns(self) -> Sequence[str]:
        return (EVERYONE,)
