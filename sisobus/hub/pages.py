"""Which render of a team's page an asker gets, and how long they wait for it."""

import asyncio

from sisobus.config.home import Home
from sisobus.domain.errors import NotNow, SisobusError
from sisobus.domain.pages.commands import RENDER_SECONDS
from sisobus.hub.mirrors import Mirror
from sisobus.pages import stored
from sisobus.pages.stored import Circumstances, Stored

BRIEF_SECONDS = 4
"""How long a reader waits for a new render while there is an older one to fall back on."""


class Pages:
    def __init__(self, home: Home, team: str, mirror: Mirror) -> None:
        self._home, self._team, self._mirror = home, team, mirror

    async def _load(self) -> Stored | None:
        return await asyncio.to_thread(stored.load, self._home, self._team)

    def _now(self) -> Circumstances:
        return Circumstances.now(self._home, self._team)

    async def current(self, seconds: float = RENDER_SECONDS) -> Stored:
        was_current = self._mirror.is_current  # Before reading, or a pass could end in between.
        if was_current and (page := await self._load()) and page.circumstances == self._now():
            return page
        await self._mirror.refresh(seconds)
        if page := await self._load():
            return page
        raise NotNow("still_working", "The page was removed just after it was rendered. Ask again.")

    async def best(self, waits: bool) -> tuple[Stored, bool]:
        """A page, and whether it is behind. One who does not wait leaves the pace of renders to the mirror."""
        last, now = await self._load(), self._now()
        if last is None or last.circumstances.env != now.env:  # It may show what has since become a secret.
            return await self.current(), False
        if not waits and self._mirror.task and last.circumstances == now:
            return last, self._mirror.trouble is not None
        try:
            return await self.current(BRIEF_SECONDS), False
        except SisobusError:
            return last, True
