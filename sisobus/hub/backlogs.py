"""What waits for each subscription, from the history index.

A cursor moves only when something is taken, so what has been searched beyond it is remembered here. That is
only a saving: after a restart or a reload the search starts from the cursor again.
"""

import asyncio
from weakref import WeakKeyDictionary

from sisobus.domain.state import State
from sisobus.domain.subscriptions.commands import SubscriptionView
from sisobus.domain.subscriptions.events import BOOKKEEPING
from sisobus.domain.subscriptions.queries import view_of
from sisobus.domain.subscriptions.state import Subscription
from sisobus.hub.filters import filters_for, matching
from sisobus.hub.writer import Writer

STEP_EVENTS = 2000
"""Searched at a time. Sends get their turn in between."""


class Backlog:
    """Each method does one step, on the settled state, so that its caller can let others in between steps."""

    def __init__(self, writer: Writer, one: Subscription) -> None:
        self.turn = asyncio.Lock()
        """Competing consumers take turns, or all would read the same events for one to get them."""
        self._projection, self._filters = writer.projection, filters_for(one.type, one.agent)
        self._without = BOOKKEEPING if one.type is None else ""
        self._empty_upto = self._counted_upto = one.cursor
        self.wanted = one.handed
        """The events that it wants, from its start to as far as they have been counted."""

    def _step(self, after: int, head: int) -> tuple[list[int], int]:
        return matching(self._filters, after, head, self._projection.index, self._without, STEP_EVENTS)

    def upcoming(self, cursor: int, head: int) -> list[int] | None:
        """The first events after the cursor, or None if it takes another step to tell."""
        seqs, upto = self._step(max(cursor, self._empty_upto), head)
        if not seqs:
            self._empty_upto = upto
        return seqs if seqs or upto == head else None

    def count(self, head: int) -> bool:
        """Whether `wanted` has reached the head."""
        seqs, self._counted_upto = self._step(self._counted_upto, head)
        self.wanted += len(seqs)
        return self._counted_upto == head


_kept: WeakKeyDictionary[Writer, dict[tuple[int, int], Backlog]] = WeakKeyDictionary()


def backlog_of(writer: Writer, state: State, one: Subscription) -> Backlog:
    kept = _kept.setdefault(writer, {})
    if (writer.loads, one.created) not in kept:
        for stale in kept.keys() - {(writer.loads, other.created) for other in state.subscriptions.named.values()}:
            del kept[stale]
        kept[writer.loads, one.created] = Backlog(writer, one)
    return kept[writer.loads, one.created]


async def views(writer: Writer) -> list[SubscriptionView]:
    found = []
    for name in sorted((await writer.settled()).subscriptions.named):
        while one := (state := await writer.settled()).subscriptions.named.get(name):
            if (backlog := backlog_of(writer, state, one)).count(state.seq):
                found.append(view_of(one, backlog.wanted))
                break
            await asyncio.sleep(0)
    return found
