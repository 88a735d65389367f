from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sisobus.domain.agents.state import Harness
from sisobus.domain.command import MEMBERS, OPERATORS, Write

START_SECONDS = 60
"""How long a harness may take to become ready. Too short fails a cold start; too long hides a hung one."""


class AgentToken(Struct, frozen=True):
    name: str
    token: str


class Spawned(Struct, frozen=True):
    name: str
    pane: str
    session: str | None


class Closed(Struct, frozen=True):
    name: str
    bounced: int


class IssueToken(Write[AgentToken]):
    """A further token for an agent's current life. With `rotate`, its others stop working."""

    route = "agent/token"
    allowed = OPERATORS
    mints_token = True

    name: str
    rotate: bool = False

    def again(self) -> "IssueToken":
        return IssueToken(self.name)


class AddAgent(Write[AgentToken]):
    """Register an agent that has no pane and pulls its inbox."""

    route = "agent/add"
    allowed = OPERATORS
    mints_token = True

    name: str
    role: Literal["owner", "arm"] = "owner"
    parent: str | None = None

    def again(self) -> IssueToken:
        return IssueToken(self.name)


class Spawn(Write[Spawned]):
    """Start a life of an agent in a pane, and return once it is ready for mail.

    `cwd`, `home`, `path` and `umask` become the pane's; the Python client fills in the caller's own.
    With `trust`, a harness that asks whether to trust the folder is told yes.
    """

    route = "spawn"
    allowed = OPERATORS

    name: str
    harness: Harness
    args: Sequence[str] = ()
    cwd: str = ""
    home: str = ""
    path: str = ""
    umask: Annotated[int, Meta(ge=0, le=0o777)] | None = None
    role: Literal["owner", "arm"] | None = None
    parent: str | None = None
    model: str | None = None
    brief: str | None = None
    trust: bool = False

    def patience(self) -> float:
        return START_SECONDS + 15


class Close(Write[Closed]):
    """End an agent: close its pane, retire its tokens and bounce its unreceived mail."""

    route = "close"
    allowed = MEMBERS

    name: str

    def patience(self) -> float:
        return 20
