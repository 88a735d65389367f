from typing import Any, Generic, Literal, TypeVar, get_args

from msgspec import Raw, Struct

from sisobus.domain.agents.commands import Occupant
from sisobus.domain.agents.state import Agent, Harness, Launch, Place
from sisobus.domain.command import WORKERS, Command
from sisobus.domain.mirrors import MirrorKind, Reflected
from sisobus.domain.plane.commands import ANSWER_SECONDS
from sisobus.domain.terminals.commands import Captured, Key, Terminal

R = TypeVar("R")

Lane = Literal["delivery", "slow", "patient", MirrorKind]
"""Mail; spawns, closes and errands; the jobs of any agent that would hold up one of those two; and each mirror's."""


class Errand(Struct, Generic[R], tag=True):
    """A worker's answer to it is an `R`."""

    def terms(self) -> tuple[Lane, float]:
        """Which worker it is for, and its seconds. The usual is just under the client's own timeout."""
        return "slow", 9

    @classmethod
    def result_type(cls) -> Any:
        return get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]


class ReadScreen(Errand[str]):
    team: str
    agent: Agent


class Reveal(Errand[list[str]]):
    team: str
    agent: Agent


class Inspect(Errand[list[Occupant]]):
    pane: str
    places: list[Place]
    harness: Harness | None


class OpenTerminal(Errand[Terminal]):
    team: str
    name: str
    owner: str
    launch: Launch
    life: str | None
    token: str | None
    key: str


class ListTerminals(Errand[list[Terminal]]):
    team: str


class UseTerminal(Errand[Captured]):
    team: str
    name: str
    owner: str | None
    """Whose it must be. The operator may use any."""
    action: Literal["send", "capture", "kill"]
    key: str = ""
    text: str = ""
    press: Key | None = None
    lines: int = 0


class PruneTerminals(Errand[list[Terminal]]):
    team: str | None
    owner: str | None
    idle_seconds: float


class Reflect(Errand[Reflected]):
    team: str
    kind: MirrorKind
    asked: bool
    """Someone is waiting for this pass."""

    def terms(self) -> tuple[Lane, float]:
        return self.kind, 1800 if self.kind in ("export", "publish") else 300


class ReadItem(Errand[tuple[str, str]]):
    """The title and description of a work item in Plane."""

    team: str
    key: str

    def terms(self) -> tuple[Lane, float]:
        return "plane", ANSWER_SECONDS


AnyErrand = (
    ReadItem | ReadScreen | Reveal | Inspect | OpenTerminal | ListTerminals | UseTerminal | PruneTerminals | Reflect
)


class TakeErrand(Command[AnyErrand | None]):
    """None if nobody is waiting for it any more."""

    route = "worker/errand"
    allowed = WORKERS
    system = True

    job: str


class AnswerErrand(Command[None]):
    route = "worker/answer"
    allowed = WORKERS
    system = True

    job: str
    answer: Raw = Raw(b"null")
    refusal: tuple[str, str] | None = None
    """A code and a message."""
