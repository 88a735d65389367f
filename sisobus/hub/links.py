"""Keeping up the links to other installations."""

from sisobus.domain.state import State
from sisobus.hub.bus import Bus


class Links:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus

    def changed(self, state: State, names: set[str] | None) -> None:
        pass

    async def stop(self) -> None:
        pass
