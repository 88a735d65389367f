from sisobus.domain.event import Event
from sisobus.domain.hosts.state import Machine


class HostJoined(Event, tag="host.joined"):
    """Agents can be placed on it: for the first time, again, or with other surroundings."""

    host: str
    machine: Machine


class HostLost(Event, tag="host.lost"):
    """It has stopped answering. Its agents may still run, so they are started nowhere else."""

    host: str
