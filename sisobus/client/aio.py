"""The Python client for asyncio."""

from collections.abc import AsyncIterator

from sisobus.client.async_session import AsyncSession
from sisobus.client.methods import Methods
from sisobus.domain.history.commands import Entry, ReadLog, Since


class AsyncClient(AsyncSession, Methods):
    """`Client`, with each method to be awaited."""

    async def log(
        self, since: Since = 0, type: str | None = None, agent: str | None = None, follow: bool = False
    ) -> AsyncIterator[Entry]:
        """The events after seq `since`. With `follow`, it goes on to yield new ones as they are stored."""
        query: ReadLog | None = ReadLog(since, type=type, agent=agent)
        while query:
            page = await self.call(query)
            for entry in page.events:
                yield entry
            query = query.after(page, follow)
