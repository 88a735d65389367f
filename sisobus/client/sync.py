"""The Python client."""

from collections.abc import Iterator

from sisobus.client.methods import Methods
from sisobus.client.session import Session
from sisobus.domain.history.commands import Entry, ReadLog, Since


class Client(Session, Methods):
    """A connection to the hub. `team` and `token` default to SISOBUS_TEAM and SISOBUS_TOKEN."""

    def log(
        self, since: Since = 0, type: str | None = None, agent: str | None = None, follow: bool = False
    ) -> Iterator[Entry]:
        """The events after seq `since`. With `follow`, it goes on to yield new ones as they are stored."""
        query: ReadLog | None = ReadLog(since, type=type, agent=agent)
        while query:
            page = self.call(query)
            yield from page.events
            query = query.after(page, follow)
