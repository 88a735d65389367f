from sisobus.domain.agents.state import Launch
from sisobus.domain.event import Event


class TerminalRequested(Event, tag="terminal.requested"):
    """The actor asked for a background terminal."""

    name: str
    launch: Launch


class TerminalUsed(Event, tag="terminal.used"):
    """A `term` command was carried out. It holds the command's key, and nothing of what was typed."""

    command: str
    name: str | None
