from collections.abc import Sequence
from datetime import datetime

from sisobus.domain.event import Event

BOOKKEEPING = "~subscription"


class SubscriptionEvent(Event):
    """No subscription is given these: taking one would write another, for ever."""

    marked = True

    subscription: str

    def marks(self) -> Sequence[str]:
        return (BOOKKEEPING,)


class SubscriptionCreated(SubscriptionEvent, tag="subscription.created"):
    """A named cursor, which begins after the event `since`."""

    since: int
    consumer: str
    max_deliveries: int
    of_type: str | None = None
    of_agent: str | None = None


class EventsTaken(SubscriptionEvent, tag="subscription.taken"):
    """A consumer was given these events, and others are not until then."""

    events: tuple[str, ...]
    until: datetime
    deliveries: tuple[int, ...] = ()
    """Which delivery this is of each. Left out for the first."""


class EventsAcked(SubscriptionEvent, tag="subscription.acked"):
    """A consumer is done with these events."""

    events: tuple[str, ...]


class EventsAbandoned(SubscriptionEvent, tag="subscription.abandoned"):
    """Their deliveries ran out: a dead letter."""

    events: tuple[str, ...]


class EventsRetried(SubscriptionEvent, tag="subscription.retried"):
    """The operator asked for what was given up to be delivered again."""


class SubscriptionRemoved(SubscriptionEvent, tag="subscription.removed"):
    """With whatever it had not acked."""
