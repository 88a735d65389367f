from sisobus.domain.agents.events import AgentClosed
from sisobus.domain.gates.events import ApprovalDecided, ApprovalLapsed, ApprovalRequested, ApprovalUsed
from sisobus.domain.gates.exchanges import start_over
from sisobus.domain.gates.state import Approval
from sisobus.domain.registry import evolves
from sisobus.domain.state import State
from sisobus.domain.tasks.events import TaskCompleted, TaskDissolved, TaskEnded
from sisobus.domain.teams.events import TeamDissolved, TeamPaused, TeamResumed

DENIALS = 50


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
    if (approval := state.gates.waiting.pop(event.approval, None)) is None:
        return  # What it approved has dissolved the team.
    request = approval.request
    if request.kind == "action":
        others = [(id, one) for id, one in state.gates.denied.items() if one.wording != request.wording]
        state.gates.denied = dict(others if event.approved else [*others[-DENIALS:], (event.approval, request)])
    if event.approved:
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


@evolves(ApprovalLapsed)
def lapse(state: State, event: ApprovalLapsed) -> None:
    del state.gates.waiting[event.approval]


@evolves(AgentClosed)
def forget(state: State, event: AgentClosed) -> None:
    gates, name = state.gates, event.agent
    gates.denied = {id: one for id, one in gates.denied.items() if one.by != name}
    gates.granted = {id: one for id, one in gates.granted.items() if one.by != name or one.task in state.board.open}
    gates.interrupted.pop(name, None)


@evolves(TeamDissolved)
def lapse_all(state: State, event: TeamDissolved) -> None:
    state.gates.waiting.clear()
