"""On which host an effect happens."""

from sisobus.domain.state import State

LOCAL = "local"


def host_of(state: State, name: str) -> str:
    return LOCAL
