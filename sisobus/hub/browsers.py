"""Supervising each team's browser."""

from sisobus.config.home import Home
from sisobus.domain.state import State


class Browsers:
    def __init__(self, home: Home) -> None:
        self._home = home

    def changed(self, state: State, names: set[str] | None) -> None:
        """`names` is None after a load or a new manifest."""

    def pids(self) -> list[int]:
        return []

    async def stop(self) -> None:
        pass
