from datetime import datetime

from msgspec import Struct

from sisobus.domain.effects.state import DeadLetter


def letter_id(name: str) -> str:
    return f"subscription:{name}"


class Claim(Struct):
    """An event that has been handed out and not acked."""

    taken: datetime
    until: datetime
    deliveries: int = 0


class Subscription(Struct):
    """Each event that it wants is after `cursor`, or in `taken`, or in `dead`, or has been acked."""

    name: str
    created: int
    type: str | None
    agent: str | None
    consumer: str
    max_deliveries: int
    cursor: int
    handed: int = 0
    """How many events the cursor has passed."""
    taken: dict[str, Claim] = {}
    """By the event's id."""
    dead: list[str] = []
    letter: DeadLetter | None = None
    """One for all of `dead`, so that a broken consumer does not flood the operator."""

    @property
    def caller(self) -> str:
        return f"service:{self.consumer}"


class Subscriptions(Struct):
    named: dict[str, Subscription] = {}
