"""The last resort: what stands in for events that are given up, and a fold that goes on without them."""

from datetime import datetime

import msgspec

from sisobus.domain import rules
from sisobus.domain.agents.events import AgentAdded
from sisobus.domain.effects.owed import owed
from sisobus.domain.event import Event, type_of
from sisobus.domain.installation.events import InstallationCreated
from sisobus.domain.names import BUS, SYSTEM, ZERO
from sisobus.domain.restores.events import EventLost, Spans
from sisobus.domain.restores.state import Restores
from sisobus.domain.state import State
from sisobus.domain.teams.events import TeamFounded

LOST_TEXT = b"[This text was lost to damage.]"
CHECKPOINT_EVENTS = 2000
"""More makes each event that does not fold cost more; fewer copies a large state more often."""


def founding(log: str, installation: str) -> list[Event]:
    """What every such log begins with, and cannot do without."""
    return [InstallationCreated(installation)] if log == SYSTEM else [TeamFounded(log), AgentAdded(ZERO, "zero", None)]


def stand_in(log: str, installation: str, seq: int, at: datetime, commit: str) -> Event:
    first = founding(log, installation)
    event = first[seq - 1] if seq <= len(first) else EventLost()
    event.seq, event.v, event.at, event.actor, event.commit = seq, event.version, at, BUS, commit
    return event


def instead_of(event: Event) -> EventLost:
    return EventLost(
        type_of(event), seq=event.seq, v=EventLost.version, at=event.at, actor=event.actor, commit=event.commit
    )


def spans_of(seqs: list[int]) -> Spans:
    spans: list[tuple[int, int]] = []
    for seq in sorted(seqs):
        spans.append((spans.pop()[0] if spans and spans[-1][1] == seq - 1 else seq, seq))
    return tuple(spans)


class Refold:
    """An `evolve` may count on earlier events, and fail halfway without them. Then the state is made again."""

    def __init__(self, state: State) -> None:
        self.state = state
        self._save()

    def _save(self) -> None:
        self._saved, self._since = msgspec.msgpack.encode(self.state), list[Event]()

    def add(self, event: Event) -> Event:
        """Gives the event or, if it does not fold, what was folded in its place."""
        try:
            rules.fold(self.state, [event])
            unheld = msgspec.structs.replace(self.state, restores=Restores())
            for name in event.concerns():  # It may fold, and still leave half an agent.
                owed(unheld, name)
        except (LookupError, AttributeError, TypeError, ValueError, AssertionError, StopIteration):
            before = msgspec.msgpack.decode(self._saved, type=State)
            self.state = rules.fold(before, [*self._since, event := instead_of(event)])
            self._save()
            return event
        self._since.append(event)
        if len(self._since) >= CHECKPOINT_EVENTS:
            self._save()
        return event
