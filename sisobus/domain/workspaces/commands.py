from msgspec import Struct

from sisobus.domain.command import MEMBERS, READERS, ROOTS, Command, Write


class WorkspaceView(Struct, frozen=True):
    task: str
    path: str
    branch: str
    state: str
    """`ready`, `landed`, `kept`, or the step that is running."""
    commit: str | None
    gate: str | None
    note: str


class ListWorkspaces(Command[list[WorkspaceView]]):
    """The worktrees that exist."""

    route = "workspace/list"
    allowed = MEMBERS | READERS
    harmless = True


class CleanWorkspaces(Write[list[str]]):
    """Look again at those that were kept, and remove each that now holds no uncommitted or unmerged work."""

    route = "workspace/clean"
    allowed = ROOTS
