"""How a command is declared. Routes, authority and the client's methods all derive from this."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar, get_args

from msgspec import Meta, Struct

from sisobus.domain import limits
from sisobus.domain.names import BUS

R = TypeVar("R")

Role = Literal["zero", "owner", "arm"]
Ability = Literal["edit", "run", "spawn", "task"]
"""What a persona may do besides reading and talking: change files, run commands, use arms, add tasks."""
Scope = Literal["metrics", "read", "notify", "page", "console", "link", "operator"]
Seconds = Annotated[float, Meta(ge=0, le=limits.WAIT_SECONDS)]
Seq = Annotated[int, Meta(ge=0, le=10**15)]

Confidence = Annotated[float, Meta(ge=0, le=1)]
LINE = r"^[^\x00-\x1f]+\Z"
Line = Annotated[str, Meta(pattern=LINE, max_length=500)]
Paths = Annotated[Sequence[Line], Meta(max_length=200)]

OPERATORS = frozenset({"operator"})
AGENTS = frozenset({"zero", "owner", "arm"})
WORKERS = frozenset({"worker"})
PEERS = frozenset({"link"})
"""The hubs of linked installations."""
MEMBERS = OPERATORS | AGENTS
LEADS = OPERATORS | {"zero", "owner"}
READERS = OPERATORS | WORKERS | {"read"}
ROOTS = OPERATORS | {"zero"}
THE_TOP = frozenset({"top"})
"""The Agent Zero of the team `top`, acting in another team."""


class Caller(Struct, frozen=True):
    """Who is asking, as proved by a token or by the calling process."""

    name: str
    role: str


THE_HUB = Caller(BUS, "operator")


class Command(Struct, Generic[R], kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A request to the hub whose result is an `R`. One that is not a `Write` only reads.

    A command's docstring is what a model reads about it as an MCP tool, and often only the first line.
    """

    route: ClassVar[str]
    method: ClassVar[str] = ""
    """Its name on the Python clients, if that is not the class's in snake case."""
    allowed: ClassVar[frozenset[str]]
    system: ClassVar[bool] = False
    """Whether it is about the installation rather than one team."""
    harmless: ClassVar[bool] = False
    """It runs no program and destroys nothing, so an agent's harness need not ask before it."""

    team: str | None = None

    def patience(self) -> float:
        """How many seconds the hub may rightly take before it answers."""
        return float(getattr(self, "wait", 0))

    @classmethod
    def result_type(cls) -> Any:
        return get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]


class Write(Command[R], kw_only=True):
    mints_token: ClassVar[bool] = False
    work: ClassVar[Literal["starts", "finishes"] | None] = None
    """What it does to work. A pause refuses what starts any, a stop refuses both, and either can be held."""
    needs: ClassVar[Ability | None] = None

    key: str | None = None

    def subject(self) -> str:
        """Whom or what it is about."""
        return next(filter(None, (getattr(self, name, None) for name in ("to", "name", "id"))), "")

    def marks(self) -> Sequence[str]:
        """What the decision must know the history of. It finds that in `Context.marked`."""
        return ()

    def content(self) -> "Write[Any]":
        """What a repeat under the same key must equal: the caller's words, not what the hub has added to them."""
        return self

    def again(self) -> "Write[R] | None":
        """What to run when the key was seen before, where the first result (a token) cannot be given again."""
        return None
