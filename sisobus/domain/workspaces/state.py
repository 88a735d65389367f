from datetime import datetime
from typing import Literal

from msgspec import Struct

from sisobus.domain.teams.state import Repository

Step = Literal["create", "inspect", "gate", "land", "remove"]

PREFIX = "@"
"""Before a task's id, it names that task's workspace where an agent's name can stand."""


class Acceptance(Struct, frozen=True):
    """An `accept` that waits for the landing."""

    seq: int
    job: str
    by: str
    keep: bool
    message: str | None
    """Given if what came after the handoff is to be taken too."""
    handed_at: datetime
    until: datetime
    """Whoever asked waits this long. A later outcome must wake them."""


class Workspace(Struct):
    task: str
    repository: Repository
    """As the manifest last had it."""
    path: str
    branch: str
    step: Step | None
    """What is owed."""
    since: int
    """The event that asked for that step."""
    base: str | None = None
    start: str | None = None
    """The base, or its remote branch."""
    commit: str | None = None
    gate: Literal["passed", "failed"] | None = None
    landed: bool = False
    acceptance: Acceptance | None = None
    kept: int | None = None
    """The event whose body says why it was not removed."""
