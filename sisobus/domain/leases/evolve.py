from sisobus.domain.agents.events import AgentClosed, AgentGone, SpawnFailed
from sisobus.domain.event import AgentEvent
from sisobus.domain.leases.events import LeaseReleased, LeaseTaken
from sisobus.domain.leases.state import Lease
from sisobus.domain.registry import evolves
from sisobus.domain.state import State


@evolves(LeaseTaken, LeaseReleased)
def change(state: State, event: LeaseTaken | LeaseReleased) -> None:
    state.leases = [
        lease
        for lease in state.leases
        if lease.until > event.at and not (lease.agent == event.agent and lease.path in event.paths)
    ]
    if isinstance(event, LeaseTaken):
        state.leases += [Lease(path, event.agent, event.until) for path in event.paths]


@evolves(AgentGone, SpawnFailed, AgentClosed)
def end_with_the_life(state: State, event: AgentEvent) -> None:
    state.leases = [lease for lease in state.leases if lease.agent != event.agent]
