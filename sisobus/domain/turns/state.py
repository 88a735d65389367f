from datetime import datetime
from typing import Literal

from msgspec import Struct

from sisobus.domain.clock import seconds_until

How = Literal["idle", "blocked", "failed", "gone", "cancelled"]

TYPED = "typed"
"""The channel of every harness when its own will not do."""
CUT_OFF = "cut off"
"""Begins the marker of a life that was parked in no stop of its own."""
FIRST_REST_SECONDS = 5
LONGEST_REST_SECONDS = 3600


def rest_seconds(earlier_errors: int) -> int:
    return int(min(FIRST_REST_SECONDS * 3**earlier_errors, LONGEST_REST_SECONDS))


class Stop(Struct, frozen=True):
    how: How
    marker: str = ""
    """The same for as long as the agent stays at this stop, and different at its next."""


class Wait(Struct):
    waiter: str
    detached: bool
    handed_off: bool = False
    """The agent has since sent the waiter its handoff, which was wake-up enough."""


class Handover(Struct):
    """Mail that the harness has been given, and has not yet been seen to use."""

    messages: list[int]
    mark: str
    """Of the earliest attempt among them."""
    channel: str
    at: datetime


class Turns(Struct):
    active_at: datetime
    handover: Handover | None = None
    answering: int | None = None
    """The newest mail that it used in a turn whose end has not been seen."""
    errors: int = 0
    """Turns in a row that died on an API error."""
    rest_until: datetime | None = None
    nudge: int = 0
    """The notice that wakes it after that rest."""
    losses: int = 0
    """Times in a row that the harness's own channel lost mail."""
    stalled: bool = False
    snag: str = ""
    """What it needs a person at its pane for."""
    last_stop: Stop | None = None
    waits: dict[int, Wait] = {}
    """By the seq that began them."""
    told: dict[str, str] = {}
    """For each waiter, the marker of the last stop that it heard of."""

    def rest_left(self, now: datetime) -> float:
        return seconds_until(self.rest_until, now, rest_seconds(self.errors - 1)) if self.rest_until else 0
