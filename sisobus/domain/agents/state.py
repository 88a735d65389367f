from datetime import datetime
from typing import Literal

from msgspec import Struct

from sisobus.domain.command import Role
from sisobus.domain.names import LOCAL

Harness = Literal["claude", "codex", "pi", "command"]
AgentState = Literal["pulling", "starting", "running", "parking", "parked", "gone", "closing"]


class Place(Struct, frozen=True, omit_defaults=True):
    """A pane host's server."""

    host: Literal["tmux", "herdr"] = "tmux"
    socket: str = ""
    """Empty for the installation's own tmux server."""


class Pool(Struct, frozen=True):
    """A self-hosted provider of models."""

    name: str
    url: str
    key_variable: str | None = None


class OperatingModel(Struct, frozen=True):
    name: str
    seq: int
    """The event whose body is its text."""


class Launch(Struct, frozen=True, omit_defaults=True):
    """All that is needed to start a life, so that nothing depends on who started the hub."""

    harness: Harness
    cwd: str
    home: str
    path: str
    umask: int
    args: tuple[str, ...] = ()
    model: str | None = None
    pool: Pool | None = None
    operating_model: OperatingModel | None = None
    trusted: tuple[str, ...] = ()
    """A trust dialog may be answered for these folders and those inside them."""
    unattended: bool = False
    user: str | None = None
    place: Place = Place()
    space: str | None = None
    """None for the team's name."""
    adopted: bool = False
    """Someone else started it, so it cannot be started again."""
    host: str = LOCAL


class Pane(Struct, frozen=True):
    id: str
    tab: str
    pid: int
    """The life's first process."""
    parent: int
    born: str
    """When that process began, which tells it from a later one with its number."""
    root: int
    """The pane's first process, which may be a shell above the life's."""


class Conversation(Struct, frozen=True):
    session: str
    """The harness's own id for it."""
    transcript: str | None = None
    """None until the harness has written one, and so until it can be resumed."""


class Agent(Struct):
    name: str
    role: Role
    parent: str | None
    life: int
    """The seq of the event that began this life, so no two lives ever share a number."""
    commit: str
    """Of that event. After a restore, the seq alone could name a life that is still running."""
    added: int
    """The seq at which it joined. Idempotency keys from before that were a namesake's."""
    since: datetime
    """When the life began or, once it has one, got its pane."""
    state: AgentState = "pulling"
    domain: str | None = None
    persona: str | None = None
    launch: Launch | None = None
    pane: Pane | None = None
    conversation: Conversation | None = None
    brief: int | None = None
    """Its newest brief: the cause of what it reports."""
    park_request: int | None = None
    unawaited: bool = False
    """Mail or a wave began this life, so nobody is waiting to hear whether it starts."""
    dispatched: bool = False
    """The bus started it for a task."""
    has_terminals: bool = False

    @property
    def life_id(self) -> str:
        return f"{self.life}-{self.commit}"

    @property
    def in_a_pane(self) -> bool:
        return self.pane is not None and self.state not in ("parked", "gone")

    @property
    def resumable(self) -> bool:
        return self.launch is not None and self.launch.harness != "command" and not self.launch.adopted
