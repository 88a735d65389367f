from msgspec import Struct

from sisobus.domain.agents.state import AgentState
from sisobus.domain.command import MEMBERS, OPERATORS, READERS, Command, Role, Write


class Member(Struct, frozen=True):
    name: str
    role: Role
    parent: str | None
    state: AgentState
    pane: str | None
    harness: str | None
    unread: int


class Status(Struct, frozen=True):
    team: str
    state: str
    agents: list[Member]
    tasks: dict[str, int]
    seq: int
    operator_unread: int
    dead_letters: int


class ShowStatus(Command[Status]):
    """The team's agents, and what waits for the operator."""

    route = "status"
    allowed = MEMBERS | READERS
    tool = True


class FoundTeam(Write[None]):
    """The team's half of `team new`. It has no route: only the hub issues it."""

    allowed = OPERATORS
