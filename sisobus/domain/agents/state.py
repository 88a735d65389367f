from datetime import datetime
from typing import Literal

from msgspec import Struct

from sisobus.domain.command import Role

Harness = Literal["claude", "command"]
AgentState = Literal["pulling", "starting", "running", "gone", "closing"]


class Launch(Struct, frozen=True, omit_defaults=True):
    """All that is needed to start a life, so that nothing depends on who started the hub."""

    harness: Harness
    cwd: str
    home: str
    path: str
    umask: int
    args: tuple[str, ...] = ()
    model: str | None = None
    trusted: bool = False
    """The operator named the folder, so its trust dialog may be answered."""


class Pane(Struct, frozen=True):
    id: str
    pid: int
    server_pid: int
    """With `pid`, tells the pane's process from one that got its number after a reboot."""


class Agent(Struct):
    name: str
    role: Role
    parent: str | None
    life: int
    """The seq of the event that began this life, so no two lives ever share a number."""
    since: datetime
    """When the life began or, once it has one, got its pane."""
    state: AgentState = "pulling"
    launch: Launch | None = None
    pane: Pane | None = None
    brief: int | None = None
    """Its newest brief: the cause of what it reports."""
