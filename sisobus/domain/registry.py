"""Where each subject signs up its decide, evolve and query functions, and what those are given."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any, TypeVar

from msgspec import Struct

from sisobus.domain.command import Caller, Command, Write
from sisobus.domain.event import Event, Record
from sisobus.domain.links.state import Link
from sisobus.domain.state import State

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R")


class NeedsHistory(Exception):
    """`decide` needs events that have left the state. The hub reads them and asks again."""

    def __init__(self, seqs: list[int]) -> None:
        self.seqs = seqs


class Context(Struct):
    """Everything from the outside world that a decision may use."""

    caller: Caller
    at: datetime
    commit: str = ""
    token_hash: str = ""
    """Of the token minted for this command, if it mints one."""
    teams: Collection[str] = ()
    past: Mapping[int, Event] = {}
    max_attempts: int = 8
    bodies: Mapping[int, bytes] = {}
    folder: str = ""
    """The team's own, in the data folder."""
    marked: Mapping[str, Sequence[int]] = {}
    """For each of the command's marks, the events that have it."""
    zone: tzinfo | None = UTC
    """The operator's, in which a day begins. None is the machine's."""
    loads: int = 0
    """How often the log has been loaded. What was read from it before the last time may be of another history."""
    links: Mapping[str, Link] = {}

    @property
    def today(self) -> str:
        return self.day_of(self.at)

    def day_of(self, at: datetime) -> str:
        return min(at, self.at).astimezone(self.zone).date().isoformat()

    def recall(self, state: State, seqs: Iterable[int]) -> None:
        """Make sure that `past` holds each of these events that exists."""
        if missing := [seq for seq in seqs if seq not in self.past and 1 <= seq <= state.seq]:
            raise NeedsHistory(missing)

    def text(self, state: State, seq: int) -> str:
        """The body of an earlier event. To read many, `recall` them first."""
        self.recall(state, [seq])
        return self.bodies[seq].decode()


class Outcome(Struct):
    """What a write did. Its result is made from this alone, so a repeat can give the first result."""

    team: str
    events: list[Any]
    token: str = ""


DECIDERS: dict[type[Any], Callable[[Any, State, Context], list[Record]]] = {}
RESULTS: dict[type[Any], Callable[[Outcome], Any]] = {}
QUERIES: dict[type[Any], Callable[[Any, State, Context], Any]] = {}
EVOLVERS: defaultdict[type[Event], list[Callable[[State, Any], None]]] = defaultdict(list)
REACTIONS: dict[type[Event], list[Callable[[Any, State, Context], list[Record]]]] = {}


def decides(command: type[Write[R]], result: Callable[[Outcome], R] | None = None) -> Callable[[F], F]:
    def register(decide: F) -> F:
        DECIDERS[command] = decide
        RESULTS[command] = result or (lambda outcome: None)
        return decide

    return register


def answers(command: type[Command[Any]]) -> Callable[[F], F]:
    def register(query: F) -> F:
        QUERIES[command] = query
        return query

    return register


def evolves(*events: type[Event]) -> Callable[[F], F]:
    def register(evolve: F) -> F:
        for event in events:
            EVOLVERS[event].append(evolve)
        return evolve

    return register


def reacts(*events: type[Event]) -> Callable[[F], F]:
    """A rule for what follows from an event, whichever command made it. Its events go in the same append.

    It sees the state after the whole command, and may neither refuse nor ask for history. Replay never runs it.
    """

    def register(react: F) -> F:
        for event in events:
            REACTIONS.setdefault(event, []).append(react)
        return react

    return register
