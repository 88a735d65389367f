from datetime import datetime

from msgspec import Struct


class Page(Struct):
    """One call to the operator. Its id stays the same through retries, restarts and a change of hub."""

    id: str
    at: datetime
    alarms: list[str]
    trouble: str = ""
    """Why the pager has not taken it."""


class Pager(Struct):
    raised: dict[str, None] = {}
    """The alarms that have had their page, until they are over."""
    owed: Page | None = None
    recent: list[datetime] = []
    """When the last few pages were sent."""
    snagged: dict[str, int] = {}
    stalled: dict[str, int] = {}
    """For each agent, the event that began its latest trouble of that kind, which tells it from the one before."""
    calls: list[int] = []
    """The newest mail to the operator that is worth a page while it is unread."""
