from datetime import datetime

from msgspec import Struct


class Order(Struct, frozen=True, omit_defaults=True):
    """What a brief asks for, apart from its words."""

    sender: str
    thread: str
    """The id of the brief."""
    task: str | None = None
    """The one that it cites."""
    holds: bool = False
    """That task is this job's to finish. An arm or a critic only helps with it."""
    own_task: bool = False
    """The task was made for this brief."""
    life: int | None = None
    """The life whose first prompt it is."""
    files: tuple[str, ...] = ()
    critique: bool = False
    every_minutes: float = 0
    schedule: str | None = None
    intent: str | None = None

    @property
    def held(self) -> str | None:
        """The task that is this job's to finish."""
        return self.task if self.holds else None


class Job(Struct):
    id: str
    agent: str
    order: Order
    mail: int
    """The brief or rejection that it is to answer."""
    mail_id: str
    since: datetime
    """When that was sent or, once it is handed off, when that happened."""
    briefs: list[int]
    report_by: datetime | None = None
    used_arms: bool = False
    told: int = 0
    """When its sender was last told that it sits unanswered."""
    heard: str = ""
    """The marker of the stop at which a result was last refused."""
    handoff: int | None = None
    failed: bool = False
    objection: int | None = None
    """The event whose body says why it could not be accepted."""


class Schedule(Struct):
    id: str
    seq: int
    """The event whose body is the brief."""
    sender: str
    role: str
    to: str
    due: datetime
    cron: str | None
    zone: str
