from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from sisobus.domain.agents.state import Conversation, Harness, Launch, Pane, Place
from sisobus.domain.command import LEADS, OPERATORS, READERS, THE_TOP, Command, Confidence, Paths, Role, Write
from sisobus.domain.names import LOCAL

START_SECONDS = 60
"""How long a harness may take to become ready. Too short fails a cold start; too long hides a hung one."""


class Document(Struct, frozen=True):
    """A file that the caller has read."""

    name: str
    text: str


class AgentToken(Struct, frozen=True):
    name: str
    token: str


class Spawned(Struct, frozen=True):
    name: str
    role: Role
    harness: Harness
    model: str | None
    contract: Role | None
    """The role contract that was bound. A `command` program has nowhere to bind one."""
    operating_model: str | None
    host: str
    tab: str
    pane: str
    folder: str
    session: str | None
    machine: str = LOCAL
    """The host that it runs on. `host` is its pane host."""


class Parked(Struct, frozen=True):
    name: str
    session: str | None


class Closed(Struct, frozen=True):
    names: list[str]
    bounced: int


class Screen(Struct, frozen=True):
    name: str
    text: str


class Attachment(Struct, frozen=True):
    command: list[str]
    """Run in a terminal, it shows the pane."""
    place: Place


class IssueToken(Write[AgentToken]):
    """A further token for an agent's current life. With `rotate`, its others stop working."""

    route = "agent/token"
    method = "agent_token"
    allowed = OPERATORS
    mints_token = True

    name: str
    rotate: bool = False

    def again(self) -> "IssueToken":
        return IssueToken(self.name)


class AddAgent(Write[AgentToken]):
    """Register an agent that pulls its inbox or, with `pane`, adopt one that is running on one of `places`."""

    route = "agent/add"
    allowed = OPERATORS
    mints_token = True

    name: str
    role: Literal["owner", "arm"] | None = None
    parent: str | None = None
    pane: str | None = None
    places: Annotated[Sequence[Place], Meta(max_length=4)] = ()
    harness: Harness | None = None
    domain: str | None = None

    def again(self) -> IssueToken:
        return IssueToken(self.name)


class Occupant(Struct, frozen=True):
    """What a worker found running in someone's pane."""

    launch: Launch
    pane: Pane
    conversation: Conversation | None


class Adopt(Write[AgentToken]):
    """The second half of `agent add --pane`. It has no route: only the hub issues it."""

    allowed = OPERATORS
    mints_token = True

    asked: AddAgent
    found: Occupant

    def content(self) -> AddAgent:
        return self.asked

    def again(self) -> IssueToken:
        return IssueToken(self.asked.name)


class Spawn(Write[Spawned]):
    """Start an agent under you in a pane, and return once it is ready. `brief` becomes its first prompt.

    `model` may be a name from the manifest, which then gives the harness. `cwd` is an absolute path.
    `task`, `intent`, `files` and `confidence` are as for `brief`.
    """

    route = "spawn"
    allowed = LEADS
    work = "starts"
    needs = "spawn"

    name: str
    harness: Harness | None = None
    args: Sequence[str] = ()
    cwd: str = ""
    home: str = ""
    path: str = ""
    umask: Annotated[int, Meta(ge=0, le=0o777)] | None = None
    role: Literal["owner", "arm"] | None = None
    parent: str | None = None
    model: str | None = None
    brief: str | None = None
    operating_model: Document | None = None
    trust: bool = False
    here: str = ""
    """The caller's folder, for when neither `cwd` nor the manifest names one."""
    domain: str | None = None
    task: str | None = None
    intent: str | None = None
    files: Paths = ()
    confidence: Confidence | None = None
    host: str | None = None
    """The machine to run it on, from `host/list`. Default: the caller's."""
    origin: str = LOCAL
    """The host that `home`, `path` and `here` are of. The hub fills it in."""

    def content(self) -> "Spawn":
        """A repeat may come from another shell."""
        return structs.replace(self, home="", path="", umask=None, here="", origin=LOCAL)

    def patience(self) -> float:
        return START_SECONDS + 15


class Resume(Write[Spawned]):
    """Start a parked or gone agent again as it was launched, with its conversation."""

    route = "resume"
    allowed = LEADS | THE_TOP
    work = "starts"

    name: str

    def patience(self) -> float:
        return START_SECONDS + 15


class Park(Write[Parked]):
    """Free an idle agent's process and keep its conversation. Mail to it resumes it."""

    route = "park"
    allowed = LEADS | THE_TOP
    harmless = True

    name: str

    def patience(self) -> float:
        return 30


class Close(Write[Closed]):
    """End an agent under you, or with `all` every one: close its pane and bounce its unreceived mail."""

    route = "close"
    method = "close_agent"
    allowed = LEADS | THE_TOP
    work = "finishes"

    name: str | None = None
    all: bool = False

    def patience(self) -> float:
        return 60


class ShowScreen(Command[Screen]):
    """What the pane of an agent under you shows now."""

    route = "screen"
    method = "screen"
    allowed = LEADS | READERS | THE_TOP
    harmless = True

    name: str


class Attach(Command[Attachment]):
    """Bring an agent's pane to the front, and say how to attach to it."""

    route = "attach"
    allowed = OPERATORS

    name: str
