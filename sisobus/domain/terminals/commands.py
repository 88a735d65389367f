from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from sisobus.domain.command import MEMBERS, Command, Write
from sisobus.domain.names import LOCAL

IDLE_MINUTES = 120

Key = Literal["Enter", "Escape", "Tab", "Up", "Down", "C-c", "C-d"]


class Terminal(Struct, frozen=True):
    name: str
    owner: str
    running: bool
    exit_status: int | None
    active_at: datetime
    log: str
    """The file that holds its newest output."""


class Captured(Struct, frozen=True):
    name: str
    text: str


class NewTerminal(Write[Terminal]):
    """Start a program, or a shell, in a background terminal."""

    route = "term/new"
    allowed = MEMBERS
    mints_token = True

    name: str
    args: Sequence[str] = ()
    cwd: str = ""
    home: str = ""
    path: str = ""
    umask: Annotated[int, Meta(ge=0, le=0o777)] | None = None
    origin: str = LOCAL
    """The caller's host, on which it runs. The hub fills it in."""

    def content(self) -> "NewTerminal":
        """A repeat may come from another shell."""
        return structs.replace(self, home="", path="", umask=None, origin=LOCAL)


class SendToTerminal(Write[None]):
    """Type text in a terminal, then press a key."""

    route = "term/send"
    allowed = MEMBERS

    name: str
    text: str = ""
    press: Key | None = "Enter"


class CaptureTerminal(Command[Captured]):
    """The last lines that a terminal shows."""

    route = "term/capture"
    allowed = MEMBERS

    name: str
    lines: Annotated[int, Meta(ge=1, le=10_000)] = 100


class ShowTerminals(Command[list[Terminal]]):
    """Your terminals; for the operator, all of the team's."""

    route = "term/list"
    method = "list_terminals"
    allowed = MEMBERS


class KillTerminal(Write[None]):
    """End a terminal and all that runs in it."""

    route = "term/kill"
    allowed = MEMBERS

    name: str


class PruneIdleTerminals(Write[list[Terminal]]):
    """End the terminals that have had no input or output for this long, and that nobody is attached to."""

    route = "term/prune"
    method = "prune_terminals"
    allowed = MEMBERS

    idle_minutes: Annotated[float, Meta(ge=0, le=1_000_000)] = IDLE_MINUTES


class RecordUse(Write[None]):
    """Only the hub issues it, once a worker has done what was asked."""

    allowed = MEMBERS

    asked: Write[Any]

    def content(self) -> Write[Any]:
        return self.asked.content()
