import asyncio
from datetime import timedelta
from itertools import product

from sisobus.domain.event import EPOCH
from sisobus.domain.terminals.events import TerminalUsed
from sisobus.hub import past

MINUTES = [1, 2, 3, 9, 4, 5, 6, 10, 11, 12]
"""The clock was set back after the fourth event."""


class Log:
    team, edition, read = "labs", 0, 0

    async def holds(self, head):
        return True

    async def pages(self, since, upto):
        for start in range(since, upto, 2):
            seqs = range(start + 1, min(start + 2, upto) + 1)
            self.read += len(seqs)
            yield [
                (TerminalUsed("term", None, seq=seq, at=EPOCH + timedelta(minutes=MINUTES[seq - 1])), b"")
                for seq in seqs
            ]


async def seq_at(log, minute):
    async with past.state_at(log, 10, 10, EPOCH + timedelta(minutes=minute)) as state:
        assert sum(state.counts.values()) == state.seq
        return state.seq


def test_a_time_stops_before_the_first_later_event_whatever_was_asked_before(monkeypatch):
    monkeypatch.setattr(past, "LEAST_SPACING", 2)
    expected = {0: 0, 2: 2, 5: 3, 9: 7, 11: 9, 20: 10}
    for earlier, minute in product(expected, repeat=2):
        asyncio.run(seq_at(log := Log(), earlier))
        assert asyncio.run(seq_at(log, minute)) == expected[minute]


def test_going_back_starts_from_a_milestone(monkeypatch):
    monkeypatch.setattr(past, "LEAST_SPACING", 2)
    asyncio.run(seq_at(log := Log(), 20))
    log.read = 0
    assert (asyncio.run(seq_at(log, 11)), log.read) == (9, 2)
