from sisobus.domain.registry import evolves
from sisobus.domain.state import State
from sisobus.domain.tasks.events import TaskRevived
from sisobus.domain.teams.events import TeamConfigured
from sisobus.domain.workspaces import events
from sisobus.domain.workspaces.state import Acceptance, Step, Workspace


def _owe(step: Step | None, state: State, event: events.WorkspaceEvent) -> Workspace:
    workspace = state.workspaces[event.task]
    workspace.step, workspace.since = step, event.seq
    return workspace


@evolves(events.WorkspaceRequested)
def request(state: State, event: events.WorkspaceRequested) -> None:
    state.workspaces[event.task] = Workspace(
        event.task, event.repository, event.path, event.branch, "create", event.seq
    )


@evolves(events.WorkspaceCreated)
def create(state: State, event: events.WorkspaceCreated) -> None:
    workspace = _owe(None, state, event)
    workspace.base, workspace.commit = event.base, workspace.commit or event.head
    workspace.start = event.start or event.base


@evolves(events.WorkspaceDoubted)
def doubt(state: State, event: events.WorkspaceDoubted) -> None:
    _owe("create", state, event)


@evolves(events.LandingRequested)
def begin_landing(state: State, event: events.LandingRequested) -> None:
    workspace = _owe("inspect", state, event)
    workspace.acceptance = Acceptance(
        event.seq, event.job, event.by, event.keep, event.message, event.handed_at, event.until
    )
    workspace.gate = None


@evolves(events.WorkspaceInspected)
def inspect(state: State, event: events.WorkspaceInspected) -> None:
    _owe("gate", state, event).commit = event.head


@evolves(events.GateRan)
def gate(state: State, event: events.GateRan) -> None:
    workspace = _owe("land", state, event)
    workspace.commit, workspace.gate = event.head, "passed" if event.passed else "failed"


@evolves(events.WorkspaceLanded, events.LandingStopped)
def end_landing(state: State, event: events.WorkspaceEvent) -> None:
    workspace = _owe(None, state, event)
    workspace.acceptance, workspace.landed = None, isinstance(event, events.WorkspaceLanded)


@evolves(events.RemovalRequested)
def begin_removal(state: State, event: events.RemovalRequested) -> None:
    _owe("remove", state, event).kept = None


@evolves(events.WorkspaceKept)
def keep(state: State, event: events.WorkspaceKept) -> None:
    _owe(None, state, event).kept = event.seq


@evolves(events.WorkspaceRemoved, events.WorkspaceFailed)
def forget(state: State, event: events.WorkspaceEvent) -> None:
    del state.workspaces[event.task]


@evolves(TaskRevived)
def use_again(state: State, event: TaskRevived) -> None:
    if workspace := state.workspaces.get(event.task):
        workspace.kept, workspace.landed = None, False


@evolves(TeamConfigured)
def follow_the_manifest(state: State, event: TeamConfigured) -> None:
    by_path = {one.path: one for one in event.manifest.repositories.values()}
    for workspace in state.workspaces.values():
        workspace.repository = by_path.get(workspace.repository.path, workspace.repository)
