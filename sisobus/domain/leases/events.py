from datetime import datetime

from sisobus.domain.event import AgentEvent


class LeaseTaken(AgentEvent, tag="lease.taken"):
    """The paths are the agent's, and its arms', until then or until its life ends."""

    paths: tuple[str, ...]
    until: datetime


class LeaseReleased(AgentEvent, tag="lease.released"):
    """The paths are free again. Expiry is no event."""

    paths: tuple[str, ...]
