"""Polling. Plane cannot filter by time, so the items are read newest first, as far as those that were seen before."""

import time
from collections import defaultdict
from datetime import datetime

from sisobus.client.session import Session
from sisobus.domain.plane.work import ListFollowed, RecordSightings
from sisobus_workers.plane.project import MOST_PER_PAGE, SOURCE, Project, Row

RECENT = 100
SWEEP_SECONDS = 600
"""Only a reading of every item shows one that was deleted."""


class Watch:
    """It is only in memory. A new worker begins with a sweep, and one that the rate limit stops goes on from there."""

    def __init__(self, project: Project, bus: Session, since: int) -> None:
        self.ours: defaultdict[str, dict[str, Row]] = defaultdict(dict)
        """For each external id, the items that have it."""
        self.missing: list[str] = []
        """The keys that the last sweep did not meet. Rows shift between pages, so each is still to be checked."""
        self.polled = self._swept = -float("inf")
        self._project, self._bus, self._since = project, bus, since
        self._seen_upto: datetime | None = None
        self._newest: datetime | None = None
        self._cursor: str | None = None
        self._met: set[str] | None = None

    def sweep_next(self) -> None:
        self.polled = self._swept = -float("inf")

    def poll(self) -> None:
        if self._cursor is None or (self._met is None and self._swept < time.monotonic() - SWEEP_SECONDS):
            self._cursor, self._met = None, None
            if self._swept < time.monotonic() - SWEEP_SECONDS:
                self._met = set()
                self.ours.clear()
                self._project.forget()
        while self._read_page():
            pass
        self._seen_upto, self.polled = self._newest, time.monotonic()
        if self._met is not None:
            self.missing = [key for key in self._bus.call(ListFollowed()) if key not in self._met]
            self._met, self._swept = None, self.polled

    def _read_page(self) -> bool:
        rows, cursor = self._project.rows(self._cursor, RECENT if self._met is None else MOST_PER_PAGE)
        made = [row for row in rows if row.external_source == SOURCE and row.external_id]
        for row in made:
            self.ours[row.external_id or ""][row.id] = row
        twins = [same for id in {row.external_id or "" for row in made} if len(same := self.ours[id]) > 1]
        keys = [[self._project.key_of(row) for row in in_order(same)] for same in twins]
        self._bus.call(RecordSightings(self._since, self._project.sightings(rows), keys))
        if self._cursor is None:
            self._newest = rows[0].updated_at if rows else None
        if self._met is not None:
            self._met.update(map(self._project.key_of, rows))
        elif rows and self._seen_upto and rows[-1].updated_at <= self._seen_upto:
            cursor = None
        self._cursor = cursor
        return cursor is not None


def in_order(twins: dict[str, Row]) -> list[Row]:
    return sorted(twins.values(), key=lambda row: row.sequence_id)
