from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Literal

from msgspec import Struct

from sisobus.domain.command import LEADS, MEMBERS, OPERATORS, READERS, THE_TOP, WORKERS, Command, Write
from sisobus.domain.teams.state import Dollars
from sisobus.domain.usage.events import request_mark
from sisobus.domain.usage.spend import Figures, Price, Spend
from sisobus.domain.usage.state import Followed

Grouping = Literal["model", "agent", "role", "task", "intent", "day", "team"]


class Cost(Struct, frozen=True):
    usd: float | None
    """Of the models that have a price. None if none has."""
    models: dict[str, Figures]
    groups: dict[str, Figures]
    """By what was asked for."""
    today: Figures
    skipped_records: int
    """Those of transcripts that were unknown or unreadable."""


class ShowCost(Command[Cost]):
    """Tokens and dollars so far, by model and `by` one more thing. With `all`, those of every team."""

    route = "cost"
    method = "cost"
    allowed = LEADS | READERS | THE_TOP
    harmless = True

    by: Grouping = "model"
    all: bool = False


class Budget(Struct, frozen=True):
    scope: str
    limit: float
    used: float
    """Dollars, and one more for each so many unpriced tokens."""
    usd: float | None
    unpriced_tokens: int
    token_cap: int
    """The unpriced tokens that would use it all."""
    state: Literal["ok", "warned", "stopped"]
    day: str = ""
    """For a daily budget."""


class ListBudgets(Command[list[Budget]]):
    """The budgets of the day, of each agent that has had a pane, and of each open task that has cost anything."""

    route = "budget/list"
    allowed = MEMBERS | READERS | THE_TOP
    harmless = True


class RaiseBudget(Write[Budget]):
    """Set the limit of an agent, a task or else the day. With no `usd`, allow one more of the manifest's."""

    route = "budget/raise"
    allowed = OPERATORS

    usd: Dollars | None = None
    agent: str | None = None
    task: str | None = None


class Metered(Struct, frozen=True):
    key: str
    model: str
    at: datetime
    spend: Spend


class RecordUsage(Write[None]):
    """What has been recorded before, from any transcript, adds nothing."""

    route = "worker/usage"
    allowed = WORKERS

    conversation: str
    requests: list[Metered]
    context: int | None = None
    skipped: int = 0

    def marks(self) -> Sequence[str]:
        return [request_mark(request.key) for request in self.requests]


class FinishReading(Write[None]):
    route = "worker/read"
    allowed = WORKERS

    conversation: str
    life: int


class RecordTrouble(Write[None]):
    """A conversation cannot be read or, with no reason, can be again."""

    route = "worker/unreadable"
    allowed = WORKERS

    conversation: str
    reason: str


class Lead(Struct, frozen=True):
    """A conversation for the follower to read."""

    id: str
    agent: str
    followed: Followed
    ended: bool
    pid: int | None
    """Of the life, if this is the conversation that it is in."""
    adopted: bool


class TeamLeads(Struct, frozen=True, dict=True):
    team: str
    loads: int
    prices: dict[str, Price]
    leads: list[Lead]

    @cached_property
    def sessions(self) -> set[tuple[int, str]]:
        """The meter and the session of each lead."""
        return {(lead.followed.meter, lead.followed.session) for lead in self.leads}


class Round(Struct, frozen=True):
    teams: list[TeamLeads]
    awaited: bool
    lives: list[tuple[str, str, int]]
    """The team, name and process of each running agent that the hub cannot see for itself."""


class NextRound(Command[Round]):
    """Says that the follower has finished a round, and returns when the next is due."""

    route = "worker/round"
    allowed = WORKERS
    system = True

    host: str

    def patience(self) -> float:
        return 5


class AskForLook(Command[None]):
    """The agent may have moved to another conversation."""

    route = "worker/glance"
    allowed = WORKERS

    agent: str
