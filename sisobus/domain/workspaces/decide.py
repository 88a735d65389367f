"""When a task gets its workspace, and when that goes."""

from sisobus.domain.agents.events import AgentRemoved, SpawnRequested
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Event, Record
from sisobus.domain.hosts.placement import home_of
from sisobus.domain.names import check_known, first_line
from sisobus.domain.paths import inside
from sisobus.domain.registry import Context, answers, decides, reacts
from sisobus.domain.state import State
from sisobus.domain.tasks.events import TaskCompleted, TaskDissolved
from sisobus.domain.tasks.state import Task
from sisobus.domain.workspaces import events
from sisobus.domain.workspaces.commands import CleanWorkspaces, ListWorkspaces, WorkspaceView
from sisobus.domain.workspaces.state import Workspace


def root_of(state: State, context: Context) -> str:
    machine = state.hosts.known.get(home_of(state))
    folder = f"{machine.folder}/teams/{state.team}" if machine else context.folder
    return state.manifest.workspaces or f"{folder}/workspaces"


def has_room(draft: Draft, task: Task) -> bool:
    state = draft.state
    repository = state.manifest.repositories.get(task.terms.repository or "")
    if repository is None or repository.max_workspaces is None or task.id in state.workspaces:
        return True
    live = [one.repository.path for one in state.workspaces.values() if one.task in state.board.open]
    live += [one.repository.path for one in draft.made(events.WorkspaceRequested)]
    return live.count(repository.path) < repository.max_workspaces


def provide(draft: Draft, task: Task) -> str | None:
    """The path of the task's workspace, if it is to have one."""
    state, name = draft.state, task.terms.repository
    if name is None:
        return None
    earlier = [one.path for one in draft.made(events.WorkspaceRequested) if one.task == task.id]
    if task.id in state.workspaces and state.workspaces[task.id].step == "remove":
        raise Refused("landing", f"{task.id} had ended, and its old workspace is still being removed. Try again soon.")
    if earlier or task.id in state.workspaces:
        return earlier[0] if earlier else state.workspaces[task.id].path
    check_known(name, state.manifest.repositories, "repository")
    if state.manifest.repositories[name].read_only:
        raise Denied("read_only", f"The repository {name} is read-only, so {task.id} can have no workspace in it.")
    if not has_room(draft, task):
        raise Denied("too_many_workspaces", f"The repository {name} is at its limit of workspaces. Let one land first.")
    # Two installations may share a repository, and a team's name with it.
    branch = f"sisobus/{state.team}-{draft.context.commit[:6]}/{task.id}"
    path = f"{root_of(state, draft.context)}/{task.id}"
    draft.add(events.WorkspaceRequested(task.id, state.manifest.repositories[name], path, branch, cause=task.seq))
    return path


def _is_abandoned(workspace: Workspace, state: State) -> bool:
    folders = [agent.launch.cwd for agent in state.agents.values() if agent.launch]
    return not (workspace.step or workspace.task in state.board.open or any(inside(workspace.path, f) for f in folders))


@reacts(
    TaskCompleted,
    TaskDissolved,
    AgentRemoved,
    SpawnRequested,
    events.WorkspaceCreated,
    events.LandingStopped,
    events.WorkspaceLanded,
)
def tidy(event: Event, state: State, context: Context) -> list[Record]:
    if state.standing == "dissolved":
        return []  # Dissolving deletes nothing.
    done = [one.task for one in state.workspaces.values() if not one.kept and _is_abandoned(one, state)]
    return [(events.RemovalRequested(task, cause=event.seq), b"") for task in done]


@reacts(SpawnRequested)
def doubt(event: SpawnRequested, state: State, context: Context) -> list[Record]:
    own = [one for one in state.workspaces.values() if one.path == event.launch.cwd and one.step is None]
    owner = state.agents[event.agent].role != "arm"
    return [(events.WorkspaceDoubted(one.task, cause=event.seq), b"") for one in own if owner]


@decides(CleanWorkspaces, lambda outcome: [event.task for event in outcome.events])
def clean(command: CleanWorkspaces, state: State, context: Context) -> list[Record]:
    return [(events.RemovalRequested(one.task), b"") for one in state.workspaces.values() if _is_abandoned(one, state)]


@answers(ListWorkspaces)
def list_workspaces(query: ListWorkspaces, state: State, context: Context) -> list[WorkspaceView]:
    context.recall(state, [one.kept or 0 for one in state.workspaces.values()])
    return [
        WorkspaceView(
            one.task,
            one.path,
            one.branch,
            one.step or ("kept" if one.kept else "landed" if one.landed else "ready"),
            one.commit,
            one.gate,
            first_line(context.text(state, one.kept), 300) if one.kept else "",
        )
        for one in state.workspaces.values()
    ]
