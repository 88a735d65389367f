"""On which host things happen."""

from sisobus.domain.names import LOCAL
from sisobus.domain.state import State
from sisobus.domain.workspaces.state import PREFIX


def home_of(state: State) -> str:
    """The host on which the team was made, which has its repositories and folders."""
    return state.surroundings.host if state.surroundings else LOCAL


def host_of(state: State, name: str) -> str | None:
    """Where an effect happens. None is wherever the hub is."""
    if name.startswith(PREFIX):
        return home_of(state)
    agent = state.agents.get(name)
    return agent.launch.host if agent and agent.launch else None


def seated_on(host: str, state: State) -> list[str]:
    return [name for name, agent in state.agents.items() if agent.in_a_pane and host_of(state, name) == host]


def in_use(state: State) -> set[str]:
    return {*state.hosts.known, *[agent.launch.host for agent in state.agents.values() if agent.launch]}


def running_on(host: str, state: State) -> list[tuple[str, int]]:
    """Each agent's name and process."""
    return [
        (name, agent.pane.pid)
        for name, agent in state.agents.items()
        if agent.state == "running" and agent.pane and agent.launch and agent.launch.host == host
    ]
