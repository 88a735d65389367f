from collections.abc import Sequence
from datetime import datetime

from sisobus.domain.event import Event
from sisobus.domain.teams.state import Repository
from sisobus.domain.workspaces.state import PREFIX


class WorkspaceEvent(Event):
    task: str

    def concerns(self) -> Sequence[str]:
        return (PREFIX + self.task,)


class WorkspaceRequested(WorkspaceEvent, tag="workspace.requested"):
    """The task is owed a worktree."""

    repository: Repository
    path: str
    branch: str


class WorkspaceDoubted(WorkspaceEvent, tag="workspace.doubted"):
    """A life is about to start in it, so it is made again from its branch if someone has deleted it."""


class WorkspaceCreated(WorkspaceEvent, tag="workspace.created"):
    """It is there, and starts from this commit of the branch `base`."""

    base: str
    head: str
    start: str = ""


class WorkspaceFailed(WorkspaceEvent, tag="workspace.failed"):
    """It could not be made. The body says why."""


class LandingRequested(WorkspaceEvent, tag="workspace.landing_requested"):
    """Someone accepted the job, which ends once its work has passed the checks and the gate, and has landed."""

    job: str
    by: str
    until: datetime
    handed_at: datetime
    keep: bool = False
    message: str | None = None


class WorkspaceInspected(WorkspaceEvent, tag="workspace.inspected"):
    """The files that this commit changes are ones that its agent may change."""

    head: str
    files: int


class GateRan(WorkspaceEvent, tag="workspace.gate_ran"):
    """On this commit, which has the base merged in. The body is the end of the gate's output."""

    branch: str
    head: str
    passed: bool


class WorkspaceLanded(WorkspaceEvent, tag="workspace.landed"):
    """This commit of the branch has landed. The body is the end of the landing command's output."""

    branch: str
    head: str


class LandingStopped(WorkspaceEvent, tag="workspace.landing_stopped"):
    """Nothing has landed, and the workspace is as its agent left it, but for a merge of the base."""


class RemovalRequested(WorkspaceEvent, tag="workspace.removal_requested"):
    """Its task has ended, and no agent is in it."""


class WorkspaceRemoved(WorkspaceEvent, tag="workspace.removed"):
    """It held nothing that has not landed."""


class WorkspaceKept(WorkspaceEvent, tag="workspace.kept"):
    """It holds uncommitted or unmerged work, which the body names."""
