"""How a command is declared. Routes, authority and the client's methods all derive from this."""

from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar, get_args

from msgspec import Meta, Struct

from sisobus.domain import limits
from sisobus.domain.names import BUS

R = TypeVar("R")

Role = Literal["zero", "owner", "arm"]
Scope = Literal["metrics", "read", "notify", "operator"]
Seconds = Annotated[float, Meta(ge=0, le=limits.WAIT_SECONDS)]
Seq = Annotated[int, Meta(ge=0, le=10**15)]

OPERATORS = frozenset({"operator"})
AGENTS = frozenset({"zero", "owner", "arm"})
WORKERS = frozenset({"worker"})
MEMBERS = OPERATORS | AGENTS
LEADS = OPERATORS | {"zero", "owner"}
READERS = OPERATORS | {"read"}


class Caller(Struct, frozen=True):
    """Who is asking, as proved by a token or by the calling process."""

    name: str
    role: str


THE_HUB = Caller(BUS, "operator")


class Command(Struct, Generic[R], kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A request to the hub whose result is an `R`. One that is not a `Write` only reads."""

    route: ClassVar[str]
    allowed: ClassVar[frozenset[str]]
    system: ClassVar[bool] = False
    """Whether it is about the installation rather than one team."""
    tool: ClassVar[bool] = False
    """Whether it is also an MCP tool. Its docstring is then what a model reads about it."""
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

    key: str | None = None

    def content(self) -> "Write[Any]":
        """What a repeat under the same key must equal: the caller's words, not what the hub has added to them."""
        return self

    def again(self) -> "Write[R] | None":
        """What to run when the key was seen before, where the first result (a token) cannot be given again."""
        return None
