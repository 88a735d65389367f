from typing import Literal

from msgspec import Struct

from sisobus.domain.command import LEADS, OPERATORS, READERS, Command, Write
from sisobus.domain.hosts.state import Machine


class HostView(Struct, frozen=True):
    name: str
    role: Literal["leading", "standby", "worker", "absent"]
    agents: int
    """In panes there, of all teams."""


class ListHosts(Command[list[HostView]]):
    """The machines on which `spawn` can place an agent."""

    route = "host/list"
    allowed = READERS | LEADS
    system = True
    harmless = True


class NoteHosts(Write[None]):
    """It has no route: only the hub issues it."""

    allowed = OPERATORS

    present: dict[str, Machine]
    lost: list[str]
