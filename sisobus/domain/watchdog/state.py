from datetime import datetime
from typing import Literal

from msgspec import Struct

Condition = Literal["viable", "idle", "blocked", "rate_limited", "stale", "wedged", "parked", "gone"]
Fate = Literal["resumed", "parked", "gone"]
Ending = Literal["quit", "crash", "outage"]
"""Someone ended it; it failed; or its pane host or machine went down under it."""


class Plan(Struct):
    """A restart that waits for the agent to be at rest."""

    fresh: bool
    ready: bool
    """It has saved its state, or need not."""


class Watch(Struct):
    plan: Plan | None = None
    comeback: datetime | None = None
    """When it is to be started again, with or without mail."""
    failures: int = 0
    """Crashes and wedges in a row."""
    failed_at: datetime | None = None
    loop: str = ""
    """The last failure, once there were too many to restart it again."""
    ping: int = 0
    """The notice that asked for a sign of life."""
    wedged: str = ""
    """Why it was not restarted."""

    @property
    def backoff(self) -> float:
        return (self.comeback - self.failed_at).total_seconds() if self.comeback and self.failed_at else 0


class Recovery(Struct, frozen=True):
    """What was found after an outage, and what was done."""

    at: datetime
    reasons: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    """Their panes lived on."""
    resumed: tuple[str, ...] = ()
    parked: tuple[str, ...] = ()
    gone: tuple[str, ...] = ()
    settled: tuple[str, ...] = ()
    """The effects that were half-finished."""


class Casualty(Struct, frozen=True):
    reason: str
    fate: Fate
    effect: str | None


class Watchdog(Struct):
    agents: dict[str, Watch] = {}
    """Only for those that it has had to do something about."""
    outage: dict[str, Casualty] = {}
    """Those that the operator has not been told of yet."""
    recovery: Recovery | None = None

    def of(self, name: str) -> Watch:
        return self.agents.get(name) or Watch()
