from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct, structs

from sisobus.domain.command import AGENTS, LEADS, MEMBERS, READERS, ROOTS, THE_TOP, Command, Confidence, Line, Write
from sisobus.domain.tasks.events import Dispatched
from sisobus.domain.tasks.state import TaskStatus

Few = Annotated[Sequence[Line], Meta(max_length=100)]


class TaskView(Struct, frozen=True):
    id: str
    title: str
    status: TaskStatus
    assignee: str | None
    """Who holds it or, failing that, whom it is meant for."""
    after: tuple[str, ...]
    labels: tuple[str, ...]
    domain: str | None
    repository: str | None
    intent: str | None
    tracker: str | None
    issue: str | None
    note: str = ""
    """What it waits for, or why it failed or was dissolved."""
    description: str | None = None
    """Only from `task show`."""
    plane: str | None = None
    """The key of its work item."""


class Wave(Struct, frozen=True):
    dispatched: tuple[Dispatched, ...]
    waiting: dict[str, str]


class AddTask(Write[TaskView]):
    """Add a task. Cite the `intent`, `tracker` item or `issue` that asked for it; an owner's cites what its own does.

    If the intent asks for more than this task, quote the `passage` that it is for.
    With `repository` it gets its own worktree. `member` is whom a wave will give it to; without that, an owner's
    stays its own to claim or assign.
    """

    route = "task/add"
    allowed = LEADS
    needs = "task"
    harmless = True

    title: str
    description: str = ""
    after: Few = ()
    labels: Few = ()
    intent: str | None = None
    tracker: Line | None = None
    issue: Line | None = None
    domain: str | None = None
    repository: str | None = None
    member: str | None = None
    passage: Annotated[str, Meta(max_length=20_000)] | None = None


class Issue(Struct, frozen=True):
    url: Line
    title: str
    body: str = ""
    labels: Few = ()


class ImportTasks(Write[list[TaskView]]):
    """A task for each issue that has never had one, meant for whom its labels say."""

    route = "task/import"
    allowed = ROOTS
    needs = "task"

    issues: Annotated[list[Issue], Meta(max_length=1000)]
    repository: str | None = None


class TaskCommand(Write[TaskView]):
    id: str


class ClaimTask(TaskCommand):
    """Take a ready task. Of several who ask at once, one gets it."""

    route = "task/claim"
    allowed = AGENTS
    work = "starts"
    harmless = True


class FinishTask(TaskCommand):
    """Complete a task that you claimed, or one under you. One that came with a brief ends by `handoff`."""

    route = "task/done"
    allowed = MEMBERS
    work = "finishes"
    harmless = True


class BlockTask(TaskCommand):
    """Say that a task cannot go on, and why."""

    route = "task/block"
    allowed = MEMBERS
    work = "finishes"
    harmless = True

    reason: str


class FailTask(TaskCommand):
    """Say that a task could not be done. What comes after it stays blocked."""

    route = "task/fail"
    allowed = MEMBERS
    work = "finishes"

    reason: str


class DropTask(TaskCommand):
    """Dissolve a task that is not wanted any more."""

    route = "task/drop"
    allowed = LEADS
    work = "finishes"

    reason: str


class ReopenTask(TaskCommand):
    """Take up a blocked or failed task again."""

    route = "task/reopen"
    allowed = MEMBERS
    work = "finishes"
    harmless = True


class ReorderTask(TaskCommand):
    """Replace the tasks that one comes after."""

    route = "task/after"
    allowed = LEADS
    work = "finishes"
    harmless = True

    after: Few = ()


class ReleaseTask(TaskCommand):
    """Put a task back for others."""

    route = "task/release"
    allowed = MEMBERS
    work = "finishes"


class AssignTask(TaskCommand):
    """Brief an agent or member on a task. If either is not ready, it is kept for them until a wave."""

    route = "task/assign"
    allowed = LEADS
    work = "starts"
    needs = "spawn"
    harmless = True

    name: str
    confidence: Confidence | None = None

    def subject(self) -> str:
        return self.id.upper()


class SendWave(Write[Wave]):
    """Give every ready task to its member, its domain's owner or a new owner, up to the limit of agents."""

    route = "task/wave"
    method = "wave"
    allowed = ROOTS
    work = "starts"
    needs = "spawn"

    model: str | None = None
    here: str = ""
    confidence: Confidence | None = None

    def content(self) -> "SendWave":
        return structs.replace(self, here="")


class ListTasks(Command[list[TaskView]]):
    """The open tasks and the last `ended` of the others, optionally with one status or label.

    `limit` keeps the newest so many, after leaving out the newest `skip`.
    """

    route = "task/list"
    allowed = MEMBERS | READERS | THE_TOP
    harmless = True

    status: TaskStatus | None = None
    label: str | None = None
    ended: Annotated[int, Meta(ge=0, le=10**9)] = 100
    limit: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    skip: Annotated[int, Meta(ge=0, le=10**9)] = 0


class ShowTask(Command[TaskView]):
    """One task, with its description."""

    route = "task/show"
    method = "task"
    allowed = MEMBERS | READERS | THE_TOP
    harmless = True

    id: str
