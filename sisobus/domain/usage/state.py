from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from sisobus.domain.agents.state import Harness
from sisobus.domain.command import Role
from sisobus.domain.names import LOCAL
from sisobus.domain.usage.spend import Spend

DAY = "day"
"""The scope of the team's own budget. The others are `agent:NAME` and `task:ID`."""
NONE = "none"
"""Stands for the task or intent of what was spent on neither."""

Urgency = Literal["", "stopped", "overdue", "overspent"]
"""Of a budget's stop: there is none; it is new; the time to stop is up; the agent has gone on spending."""


class Meter(Struct):
    """One agent's, from its first life until its last conversation has been read. A namesake gets another."""

    agent: str
    role: Role
    since: datetime
    spend: Spend = field(default_factory=Spend)
    days: dict[str, Spend] = {}
    spent_at: datetime | None = None
    task: str | None = None
    intent: str | None = None
    """With `task`, of its newest work, for the requests that are read only after that has ended."""
    until: datetime | None = None
    session: str = ""
    context: int = 0
    floor: int | None = None
    """After a restart, the context that it began with, or 0 until that is known."""
    full: int = 0
    """Its context when it was last told that this is past the limit."""
    saved: bool = False
    """It has made a checkpoint since."""
    arguments: tuple[str, ...] = ()
    """Those that an agent gave its harness. One may show in its transcript as a person's prompt."""
    skipped: dict[str, int] = {}
    """For each conversation, the records that were unknown or unreadable."""


class Followed(Struct):
    """A conversation that may hold more than has been recorded."""

    meter: int
    life: int
    life_id: str
    harness: Harness
    session: str
    transcript: str | None
    home: str
    user: str | None
    began: datetime
    """When that life did."""
    since: datetime | None
    """What it cost before this was recorded in an earlier life, or is not the team's."""
    host: str = LOCAL
    trouble: str = ""


class Limit(Struct, frozen=True):
    usd: float
    day: str = ""
    """For a daily budget, the one day on which this holds."""


class Raise(Struct, frozen=True):
    limit: Limit
    key: str
    usual: float
    """What that key of `budgets` said. The raise holds until the manifest says otherwise."""


class BudgetStop(Struct):
    seq: int
    at: datetime
    day: str
    used: float
    told: list[str]
    cut_off: list[str] = []
    """Those who were parked in the middle of a turn."""


class Usage(Struct):
    meters: dict[int, Meter] = {}
    """By the seq at which the agent joined."""
    followed: dict[str, Followed] = {}
    roles: dict[Role, dict[str, Spend]] = {}
    """For each role, by model."""
    agents: dict[str, Spend] = {}
    tasks: dict[str, Spend] = {}
    intents: dict[str, Spend] = {}
    days: dict[str, Spend] = {}
    skipped: int = 0
    raised: dict[str, Raise] = {}
    warned: dict[str, Limit] = {}
    stops: dict[str, BudgetStop] = {}
