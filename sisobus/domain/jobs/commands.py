from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from sisobus.domain.browser.events import screenshot_mark
from sisobus.domain.command import (
    AGENTS,
    LEADS,
    OPERATORS,
    READERS,
    THE_TOP,
    Command,
    Confidence,
    Line,
    Paths,
    Seconds,
    Write,
)
from sisobus.domain.messages.commands import Stored
from sisobus.domain.messages.events import Doer


class Briefed(Struct, frozen=True):
    id: str
    """Of the brief or, if that is for later, of its schedule."""
    seq: int
    job: str | None = None
    task: str | None = None
    due: datetime | None = None


class Accepted(Struct, frozen=True):
    job: str
    agent: str
    task: str | None = None
    landing: bool = False
    """The gate or the landing is still running. A message will tell how it ended."""
    branch: str | None = None
    commit: str | None = None
    """None if the workspace had no changes."""
    base: str | None = None
    ready: tuple[str, ...] = ()
    """Tasks that a wave could take now."""


class Scheduled(Struct, frozen=True):
    id: str
    to: str
    sender: str
    due: datetime
    cron: str | None
    zone: str


class Brief(Write[Briefed]):
    """Give work to an agent under you. An owner's cites a `task`, or an `intent` for a new one.

    An arm's text needs the parts INPUT, DO, DO NOT, OUTPUT, CHECK, RETURN and STOP, and may have FILES.
    `critique` names an agent, task or handoff to review, and `carry` a handoff to start from.
    `at` or `cron` sends it later. A `confidence` under 0.7 holds it for review.
    """

    route = "brief"
    allowed = LEADS | THE_TOP
    work = "starts"
    needs = "spawn"
    harmless = True

    to: str
    text: str
    intent: str | None = None
    task: str | None = None
    files: Paths = ()
    critique: str | None = None
    carry: str | None = None
    report_every_minutes: Annotated[float, Meta(ge=0, le=1_000_000)] = 0
    at: Annotated[datetime, Meta(tz=True)] | None = None
    cron: str | None = None
    zone: str = "UTC"
    confidence: Confidence | None = None


class Handoff(Write[Stored]):
    """Close your job: `text` is what was done. An owner must also give `evidence` and what `remains`.

    `screenshots` are ids from the team's browser, if it has one. Settle your arms first. Then end your turn.
    """

    route = "handoff"
    allowed = AGENTS
    work = "finishes"
    harmless = True

    text: str
    evidence: str | None = None
    remains: str | None = None
    done_by: Doer | None = None
    failed: bool = False
    job: str | None = None
    confidence: Confidence | None = None
    screenshots: Annotated[Sequence[Line], Meta(max_length=20)] = ()

    def marks(self) -> Sequence[str]:
        return [screenshot_mark(id) for id in self.screenshots]


class Accept(Write[Accepted]):
    """Accept a handoff that you have audited, by agent, job or task. A workspace is checked, gated and landed.

    The agent is closed unless you `keep` it. `partial` lands nothing and leaves the task for a successor.
    `commit` also takes what is uncommitted, under `message`, or was committed after the handoff.
    """

    route = "accept"
    allowed = LEADS | THE_TOP
    work = "finishes"

    name: str
    keep: bool = False
    partial: bool = False
    commit: bool = False
    wait: Seconds = 90
    message: str | None = None


class Reject(Write[Stored]):
    """Send a handoff back, by agent, job or task. The agent is resumed with your reason."""

    route = "reject"
    allowed = LEADS | THE_TOP
    work = "finishes"
    harmless = True

    name: str
    reason: str


class SaveCheckpoint(Write[Stored]):
    """Save what your next life should know. `orient` gives it back."""

    route = "checkpoint"
    method = "checkpoint"
    allowed = AGENTS
    harmless = True

    text: str


class ListSchedules(Command[list[Scheduled]]):
    """The briefs that are to be sent later."""

    route = "schedule/list"
    allowed = LEADS | READERS
    harmless = True


class CancelSchedule(Write[None]):
    """Cancel a brief that you, or someone under you, scheduled."""

    route = "schedule/cancel"
    allowed = LEADS

    id: str


class Tick(Write[None]):
    """Only the hub issues it, when a schedule or a reminder is due."""

    allowed = OPERATORS
