from sisobus.domain.agents.events import AgentClosed
from sisobus.domain.gates.events import ApprovalDecided, ApprovalRequested, ApprovalUsed
from sisobus.domain.gates.exchanges import start_over
from sisobus.domain.gates.state import Approval, Request
from sisobus.domain.names import ZERO
from sisobus.domain.registry import evolves
from sisobus.domain.state import State
from sisobus.domain.tasks.events import TaskCompleted, TaskDissolved, TaskEnded
from sisobus.domain.teams.events import TeamDissolved, TeamPaused, TeamResumed


@evolves(ApprovalRequested)
def ask(state: State, event: ApprovalRequested) -> None:
    state.gates.waiting[event.approval] = Approval(event.approval, event.seq, event.at, event.request)
    state.gates.asked.append(event.seq)


@evolves(ApprovalRequested, TeamPaused)
def interrupt(state: State, event: ApprovalRequested | TeamPaused) -> None:
    state.gates.interrupted.update(dict.fromkeys(event.interrupted))


@evolves(ApprovalDecided, TeamResumed)
def release(state: State, event: ApprovalDecided | TeamResumed) -> None:
    for name in event.released:
        state.gates.interrupted.pop(name, None)


@evolves(ApprovalDecided)
def decide(state: State, event: ApprovalDecided) -> None:
    state.gates.asked[int(event.approval[1:]) - 1] = event.seq
    # What it approved may have closed whoever asked.
    if (approval := state.gates.waiting.pop(event.approval, None)) and event.approved:
        request = approval.request
        if request.kind == "command" or request.paths:
            state.gates.granted[event.approval] = request
        if request.kind == "exchange":
            start_over(state, request.by)


@evolves(ApprovalUsed)
def use(state: State, event: ApprovalUsed) -> None:
    del state.gates.granted[event.approval]


@evolves(TaskCompleted, TaskDissolved)
def end_plans(state: State, event: TaskEnded) -> None:
    state.gates.granted = {id: one for id, one in state.gates.granted.items() if one.task != event.task}


def _lapses(request: Request, name: str) -> bool:
    """A stop on the team outlasts whoever caused it."""
    return request.stops != ZERO and name in (request.by, request.subject if request.kind == "exchange" else None)


@evolves(AgentClosed)
def lapse(state: State, event: AgentClosed) -> None:
    gates, name = state.gates, event.agent
    gates.waiting = {id: one for id, one in gates.waiting.items() if not _lapses(one.request, name)}
    gates.granted = {id: one for id, one in gates.granted.items() if one.by != name or one.task in state.board.open}
    gates.interrupted.pop(name, None)


@evolves(TeamDissolved)
def lapse_all(state: State, event: TeamDissolved) -> None:
    state.gates.waiting.clear()
