from typing import Literal

from msgspec import Struct

from sisobus.domain.intents.state import Span

TaskStatus = Literal["pending", "in_progress", "blocked", "completed", "failed", "dissolved"]


class Authority(Struct, frozen=True, omit_defaults=True):
    """What asked for a task. With none of these, the operator added it in person."""

    intent: str | None = None
    tracker: str | None = None
    issue: str | None = None
    passage: Span | None = None
    """The part of the intent, if not all of it."""


class Terms(Struct, frozen=True, omit_defaults=True):
    """What a task is added with."""

    authority: Authority = Authority()
    after: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    domain: str | None = None
    repository: str | None = None


class Task(Struct):
    id: str
    seq: int
    """The event whose body is its title, and under that its description."""
    terms: Terms
    waits_for: list[str]
    member: str | None = None
    """Whom it is meant for, once it is ready and they are free."""
    keeper: str | None = None
    """The owner who added it for itself or its arms. No wave takes it while they are there."""
    assignee: str | None = None
    briefed: bool = False
    blocked: int | None = None
    """The event whose body says why."""
    failed: bool = False
    handoff: int | None = None
    rejection: int | None = None
    news: bool = False
    """Agent Zero is to be told when it can be dispatched."""

    @property
    def status(self) -> TaskStatus:
        if self.failed:
            return "failed"
        if self.blocked or self.waits_for:
            return "blocked"
        return "in_progress" if self.assignee else "pending"


class Board(Struct):
    open: dict[str, Task] = {}
    """A failed task stays here, since it may be given to someone else."""
    ends: list[int] = []
    """For task number N, at N - 1, the event that ended it, or 0."""
    completed: int = 0
    dissolved: int = 0
    imported: dict[str, None] = {}
    announcement: int = 0
    """The last notice to Agent Zero that tasks are ready."""
