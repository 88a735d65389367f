"""The last resort: what stands in for events that are given up, and a fold that goes on without them."""

from bisect import bisect_left
from collections import Counter
from datetime import datetime

import msgspec

from sisobus.domain import rules
from sisobus.domain.agents.events import AgentAdded
from sisobus.domain.effects.owed import owed
from sisobus.domain.event import Event, type_of
from sisobus.domain.gates.events import ApprovalEvent, ApprovalRequested
from sisobus.domain.gates.state import Request
from sisobus.domain.installation.events import InstallationCreated
from sisobus.domain.names import BUS, OPERATOR, SYSTEM, ZERO
from sisobus.domain.restores.events import EventLost, Spans
from sisobus.domain.restores.state import Restores
from sisobus.domain.state import State
from sisobus.domain.tasks.events import TaskAdded, TaskEvent
from sisobus.domain.tasks.state import Terms
from sisobus.domain.teams.events import TeamFounded

LOST_TEXT = b"[This text was lost to damage.]"
CHECKPOINT_EVENTS = 2000
"""More makes each event that does not fold cost more; fewer copies a large state more often."""


def founding(log: str, installation: str) -> list[Event]:
    """What every such log begins with, and cannot do without."""
    return [InstallationCreated(installation)] if log == SYSTEM else [TeamFounded(log), AgentAdded(ZERO, "zero", None)]


def stand_ins(log: str, installation: str, lost: list[int], numbered: list[Event]) -> dict[int, Event]:
    """For each lost seq. Tasks and approvals are numbered in order, so a number that is skipped must be filled."""
    first = founding(log, installation)
    chosen = {seq: first[seq - 1] for seq in lost if seq <= len(first)}
    free, reached = sorted({*lost} - chosen.keys()), Counter[str]()
    for event in sorted(numbered, key=lambda event: event.seq):
        letter, number = (id := number_of(event))[0], int(id[1:])
        for skipped in range(number - isinstance(event, (TaskAdded, ApprovalRequested)), reached[letter], -1):
            if before := bisect_left(free, event.seq):
                chosen[free.pop(before - 1)] = _numbered(f"{letter}{skipped}")
        reached[letter] = max(reached[letter], number)
    return chosen | {seq: EventLost() for seq in free}


def number_of(event: Event | None) -> str:
    return event.task if isinstance(event, TaskEvent) else event.approval if isinstance(event, ApprovalEvent) else ""


def _numbered(id: str) -> Event:
    """It sets nothing going: no wave takes a task that has a keeper, and a signal that stops nobody holds nothing."""
    if id.startswith("T"):
        return TaskAdded(id, terms=Terms(), keeper=ZERO)
    return ApprovalRequested(id, Request("signal", OPERATOR, "operator", OPERATOR))


def stamped(event: Event, seq: int, at: datetime, commit: str) -> Event:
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
