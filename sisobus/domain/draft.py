"""The events of a decision that has several parts, each of which needs to know what the earlier ones made."""

from collections.abc import Iterable
from typing import TypeVar

from sisobus.domain.event import Event, Record
from sisobus.domain.messages.addressing import is_reachable
from sisobus.domain.messages.decide import notice
from sisobus.domain.names import OPERATOR
from sisobus.domain.registry import Context
from sisobus.domain.state import State

E = TypeVar("E", bound=Event)


class Draft:
    def __init__(self, state: State, context: Context) -> None:
        self.state, self.context = state, context
        self.records: list[Record] = []

    @property
    def seq(self) -> int:
        """That of the next event."""
        return self.state.seq + len(self.records) + 1

    def add(self, event: Event, body: str | bytes = b"") -> int:
        self.records.append((event, body.encode() if isinstance(body, str) else body))
        return self.seq - 1

    def extend(self, records: Iterable[Record]) -> None:
        self.records += records

    def made(self, kind: type[E]) -> list[E]:
        return [event for event, _ in self.records if isinstance(event, kind)]

    def tell(self, name: str | None, text: str, cause: int, quiet: bool = False, urgent: bool = False) -> None:
        """A notice. For someone who is not here, the operator gets it."""
        to = name if name and is_reachable(self.state, name) else OPERATOR
        self.records.append(notice(to, text, cause, quiet, urgent))

    def text(self, seq: int) -> str:
        return self.context.text(self.state, seq)
