from msgspec import Struct

from sisobus.domain.agents.commands import Document
from sisobus.domain.agents.state import AgentState
from sisobus.domain.command import MEMBERS, OPERATORS, READERS, Command, Role, Write
from sisobus.domain.teams.state import Manifest, Surroundings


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
    harmless = True


class FoundTeam(Write[None]):
    """The team's half of `team new`. It has no route: only the hub issues it."""

    allowed = OPERATORS

    manifest: Manifest | None = None
    operating_model: Document | None = None
    surroundings: Surroundings | None = None


class ApplyManifest(Write[None]):
    """Replace the team's manifest. Agents that are running keep what they were launched with."""

    route = "team/apply"
    allowed = OPERATORS

    manifest: Manifest
    operating_model: Document | None = None


class NoteRollback(Write[None]):
    """Only the hub issues it, on finding that a log which had reached this event no longer holds it."""

    allowed = OPERATORS

    reached: int
