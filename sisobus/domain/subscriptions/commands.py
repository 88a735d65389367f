from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from sisobus.domain import limits
from sisobus.domain.command import OPERATORS, READERS, Command, Line, Seconds, Seq, Write

MOST_SUBSCRIPTIONS = 100
MOST_UNACKED = 1000
"""For each subscription, taken and dead together. This is what keeps the state small whatever a consumer does."""

CONSUMERS = OPERATORS | {"read"}


class SubscriptionView(Struct, frozen=True):
    name: str
    type: str | None
    agent: str | None
    consumer: str
    max_deliveries: int
    checkpoint: int
    """Every event that it wants, up to this seq, has been acked."""
    lag: int
    """The events that are waiting or taken."""
    taken: int
    dead: list[str]


class Subscribed(Struct, frozen=True):
    name: str
    since: int
    consumer: str


class Unsubscribed(Struct, frozen=True):
    name: str


class Delivery(Struct, frozen=True):
    id: str
    """What to ack. It is the same each time that the event is delivered."""
    deliveries: int
    """1 the first time."""
    event: dict[str, Any]
    """As `log` gives it."""


class EventsSettled(Struct, frozen=True):
    acked: int
    """How many of the events were still waiting for it."""


class CreateSubscription(Write[Subscribed]):
    """Make a named cursor on the log, with the filters of `log`, that begins after the event `since`.

    The read token called `consumer`, by default the subscription's own name, may take from it.
    """

    route = "subscription/create"
    allowed = OPERATORS

    name: str
    type: Line | None = None
    agent: Line | None = None
    since: Seq | Literal["beginning", "now"] = "now"
    consumer: str | None = None
    max_deliveries: Annotated[int, Meta(ge=1, le=1000)] = 5


class ListSubscriptions(Command[list[SubscriptionView]]):
    """The team's subscriptions, and how far behind each is."""

    route = "subscription/list"
    allowed = READERS


class TakeEvents(Write[list[Delivery]]):
    """A subscription's next events, waiting up to `wait` seconds for some. Any not acked within `hide_for` return."""

    route = "subscription/take"
    allowed = CONSUMERS

    name: str
    wait: Seconds = 0
    limit: Annotated[int, Meta(ge=1, le=MOST_UNACKED)] = 100
    hide_for: Annotated[float, Meta(gt=0, le=limits.WAIT_SECONDS)] = 60


class Found(Struct, frozen=True):
    """What the hub read from the log for a take, and what that rests on."""

    ids: list[str]
    loads: int
    created: int


class HandOut(TakeEvents):
    """What a take becomes once the hub has searched the log. It has no route of its own."""

    found: Found | None = None

    def content(self) -> TakeEvents:
        return TakeEvents(self.name, self.wait, self.limit, self.hide_for)


class GiveUp(Write[None]):
    """Make a dead letter of what has had its last delivery. It has no route: the hub issues it during a take."""

    allowed = OPERATORS

    name: str


class AckEvents(Write[EventsSettled]):
    """Mark a subscription's events as done, whether they are taken or were given up."""

    route = "subscription/ack"
    allowed = CONSUMERS

    name: str
    ids: Annotated[list[str], Meta(max_length=MOST_UNACKED)]


class RemoveSubscription(Write[Unsubscribed]):
    """End a subscription, and forget what it has not acked. The log keeps the events."""

    route = "subscription/remove"
    allowed = OPERATORS

    name: str
