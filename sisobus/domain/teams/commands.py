from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sisobus.domain.agents.commands import Document
from sisobus.domain.agents.state import AgentState
from sisobus.domain.command import (
    AGENTS,
    MEMBERS,
    OPERATORS,
    READERS,
    ROOTS,
    THE_TOP,
    Command,
    Confidence,
    Role,
    Seconds,
    Seq,
    Write,
)
from sisobus.domain.teams.state import Manifest, Persona, Pin, Surroundings
from sisobus.domain.watchdog.state import Condition

Notes = Annotated[Sequence[Annotated[str, Meta(min_length=1, max_length=4000)]], Meta(max_length=100)]


class Member(Struct, frozen=True):
    name: str
    role: Role
    parent: str | None
    state: AgentState | Literal["unstarted"]
    pane: str | None = None
    harness: str | None = None
    unread: int = 0
    model: str | None = None
    persona: str | None = None
    domain: str | None = None
    task: str | None = None
    note: str | None = None
    """`stopped`, `over budget`, `handed off`, `landing`, `restarting`, `crash loop` or `context full`."""
    context_tokens: int | None = None
    usd: float | None = None
    """None if it has spent only on models with no price, or has no harness that tells."""
    unpriced_tokens: int = 0
    health: Condition | None = None
    """As last seen. `health` takes a new look, and gives the evidence."""


def standing_of(member: Member) -> str:
    health = member.health if member.state == "running" else None
    return f"{member.state} ({health.replace('_', '-')})" if health else member.state


class Governance(Struct, frozen=True):
    health: Literal["ok", "waiting", "stopped"]
    held: int
    """For an agent to review."""
    escalated: int
    stopped: list[str]
    refusals: int
    """In the team's whole life."""


class Need(Struct, frozen=True, omit_defaults=True):
    """Something that only the operator can see to."""

    kind: Literal["budget", "approval", "handoff", "agent", "crash_loop", "dead_letters", "tasks", "mail", "other"]
    text: str
    command: str | None = None
    """What to run about it."""
    agent: str | None = None

    def __str__(self) -> str:
        return f"{self.text}: `{self.command}`" if self.command else self.text


class Undecided(Struct, frozen=True):
    """A handoff that waits to be accepted or rejected."""

    job: str
    agent: str
    task: str | None
    seq: int


class Status(Struct, frozen=True):
    team: str
    state: Literal["active", "stopped", "over_budget", "pausing", "paused", "dissolved"]
    live_agents: int
    resident_tokens: int
    usd_today: float | None
    unpriced_tokens_today: int
    day_budget: float
    unmetered: int
    """Agents whose transcripts are not being read."""
    missed_intents: int
    needs_operator: list[Need]
    handoffs: list[Undecided]
    agents: list[Member]
    tasks: dict[str, int]
    governance: Governance
    seq: int
    operator_unread: int
    dead_letters: int


class ShowStatus(Command[Status]):
    """What waits for the operator, and the team's members and tasks."""

    route = "status"
    method = "status"
    allowed = MEMBERS | READERS | THE_TOP
    harmless = True


class Setup(Struct, frozen=True):
    team: str
    manifest: Manifest
    kit: Pin | None
    members: list[str]
    templates: dict[str, tuple[str, ...]]


class ShowSetup(Command[Setup]):
    """The manifest as it was applied, and the templates that it offers."""

    route = "team/show"
    method = "setup"
    allowed = READERS


class FoundTeam(Write[None]):
    """The team's half of `team new`. It has no route: only the hub issues it."""

    allowed = OPERATORS

    manifest: Manifest | None = None
    operating_model: Document | None = None
    surroundings: Surroundings | None = None
    charter: Document | None = None
    template: str | None = None
    kit: Pin | None = None


class ApplyManifest(Write[list[str]]):
    """Replace the team's manifest, and give the keys that changed. Running agents keep what they were launched with."""

    route = "team/apply"
    allowed = OPERATORS

    manifest: Manifest
    operating_model: Document | None = None
    charter: Document | None = None


class AddTemplate(Write[list[str]]):
    """Make a template's personas members of the team, and give the new ones. Each starts when it has a task."""

    route = "team/template"
    allowed = OPERATORS
    work = "starts"

    name: str


class PinKit(Write[None]):
    """Record that the operator has seen the kit as it is now."""

    route = "team/upgrade"
    allowed = OPERATORS

    pin: Pin
    personas: dict[str, Persona] | None = None


class PauseTeam(Write[Status]):
    """Let each agent finish its step and save its state, then park it. Waits up to `wait` seconds for that."""

    route = "team/pause"
    allowed = ROOTS | THE_TOP

    wait: Seconds = 0


class ResumeTeam(Write[Status]):
    """Take up a paused or dissolved team again."""

    route = "team/resume"
    allowed = OPERATORS | THE_TOP


class Dissolved(Struct, frozen=True):
    team: str
    tasks: list[str]
    closed: list[str]
    record: str


class DissolveTeam(Write[Dissolved]):
    """End the team: dissolve its open tasks and close its agents. Work in progress needs `force`."""

    route = "team/dissolve"
    allowed = ROOTS
    work = "finishes"

    force: bool = False
    lessons: Notes = ()
    follow_ups: Notes = ()
    confidence: Confidence | None = None


class Change(Struct, frozen=True):
    team: str
    seq: int
    at: datetime
    text: str
    outside: bool = False
    """It was pulled over a link, and its team is `TEAM@LINK`."""


class ReadDigest(Command[list[Change]]):
    """One dated line for each change, oldest first: the last `limit`, or the first after the event `since`.

    With `all`, those of every team, linked ones included, for the operator and the top Agent Zero.
    """

    route = "digest"
    method = "digest"
    allowed = MEMBERS | READERS | THE_TOP
    harmless = True

    since: Seq | None = None
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 50
    all: bool = False


class Orientation(Struct, frozen=True):
    name: str
    sections: dict[str, str]


class Orient(Command[Orientation]):
    """All that you need on a cold start: who you are, your brief, the team, its tasks and your mail."""

    route = "orient"
    allowed = AGENTS | OPERATORS
    harmless = True

    name: str | None = None


class NoteRollback(Write[None]):
    """Only the hub issues it, on finding that a log which had reached this event no longer holds it."""

    allowed = OPERATORS

    reached: int
