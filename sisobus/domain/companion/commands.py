from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from sisobus.domain.command import OPERATORS, READERS, Command, Line, Role, Seq, Write
from sisobus.domain.companion.events import PaperKind, origin_mark
from sisobus.domain.history.commands import Page
from sisobus.domain.intents.commands import Intent, Time
from sisobus.domain.intents.events import Kind, Source, said_mark
from sisobus.domain.jobs.commands import Scheduled
from sisobus.domain.tasks.commands import TaskView
from sisobus.domain.teams.state import Standing
from sisobus.domain.usage.spend import Figures

BATCH = 200
"""Between two batches, others have their turn at the hub."""
ORIGIN = r"[a-z0-9-]{1,80}"
PLANE_KEY = r"[A-Z0-9]{1,12}-[1-9][0-9]{0,9}"

Origin = Annotated[str, Meta(pattern=rf"^{ORIGIN}\Z")]
ItemKind = Literal["intent", PaperKind]
Verdict = Literal["missed", "covered", "dismissed", "chatter", "set_aside"]


class ReadChronicle(Command[Page]):
    """A page of the events after `since` that an export shows. With `catch_up`, transcripts are read first."""

    route = "companion/chronicle"
    allowed = READERS

    since: Seq = 0
    commit: str = ""
    catch_up: bool = False


class ReadIntents(Command[list[Intent]]):
    """These intents, whole, by the seqs in their ids."""

    route = "companion/intents"
    allowed = READERS

    seqs: Annotated[list[Seq], Meta(max_length=BATCH)]


class ReadTasks(Command[list[TaskView]]):
    """These tasks, whole."""

    route = "companion/tasks"
    allowed = READERS

    ids: Annotated[list[str], Meta(max_length=BATCH)]


class Teammate(Struct, frozen=True):
    name: str
    role: Role
    parent: str | None
    state: str
    harness: str | None
    model: str | None
    domain: str | None
    task: str | None
    note: str | None


class OpenJob(Struct, frozen=True):
    id: str
    agent: str
    task: str | None
    brief: str
    since: datetime
    handed_off: bool


class Overview(Struct, frozen=True):
    """Nothing in it depends on the clock, or changes with ordinary mail."""

    team: str
    state: Standing
    agents: list[Teammate]
    jobs: list[OpenJob]
    schedules: list[Scheduled]
    approvals: dict[str, str]
    """Those that wait, each with what it is for."""
    usd: float | None
    cost: dict[str, dict[str, Figures]]
    """By model, agent and day."""


class ShowOverview(Command[Overview]):
    """The live things and totals that an export shows."""

    route = "companion/overview"
    method = "overview"
    allowed = READERS


class Upkeep(Struct, frozen=True):
    current: bool
    trouble: str | None
    """Why the worker's last pass failed."""
    load: str
    """It is another after each restart, replay or restore."""


class ShowUpkeep(Command[Upkeep]):
    """How the worker that keeps the companion repo is doing."""

    route = "companion/upkeep"
    method = "upkeep"
    allowed = READERS


class Item(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One file of a companion repo."""

    kind: ItemKind
    origin: Origin
    at: Time
    text: str
    facts: dict[str, str] = {}
    plane: Annotated[str, Meta(pattern=rf"^{PLANE_KEY}\Z")] | None = None
    intent: Origin | None = None
    """For a brief or handoff. The rest is for an intent."""
    status: Verdict | None = None
    """Left out, it is judged as new words are."""
    uncovered: tuple[str, ...] = ()
    reason: str = ""
    """Why it was dismissed."""
    source: Source = "operator"
    form: Kind = "prompt"
    to: Line | None = None
    session: Line | None = None
    identity: Line | None = None
    cut: bool = False
    redacted: Annotated[int, Meta(ge=0, le=10**9)] = 0

    def marks(self) -> list[str]:
        return [origin_mark(self.origin), *([said_mark(self.identity)] if self.identity else [])]


class Added(Struct, frozen=True):
    intents: int = 0
    briefs: int = 0
    handoffs: int = 0


class ImportItems(Write[Added]):
    """Record intents, briefs and handoffs from a companion repo. Those that the team has already add nothing."""

    route = "companion/import"
    allowed = OPERATORS

    items: Annotated[list[Item], Meta(max_length=BATCH)]

    def marks(self) -> Sequence[str]:
        return [mark for item in self.items for mark in item.marks()]

    def content(self) -> "ImportItems":
        return replace(self, items=[Item(item.kind, item.origin, item.at, "") for item in self.items])

    def patience(self) -> float:
        return 120  # Finding the secrets in 16 MiB is slow.
