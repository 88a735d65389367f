from sisobus.domain.agents.state import Launch
from sisobus.domain.event import Event


class TerminalRequested(Event, tag="terminal.requested"):
    """The actor asked for a background terminal."""

    name: str
    launch: Launch
