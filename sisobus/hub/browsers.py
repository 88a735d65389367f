"""Supervising each team's browser, and knowing what it has been asked already."""

import asyncio
import os
from typing import TYPE_CHECKING, Any

from sisobus.browser.folder import Folder, Settings
from sisobus.browser.keeper import Keeper
from sisobus.config.home import Home
from sisobus.domain.browser.decide import check_has_browser, has_browser
from sisobus.domain.state import State
from sisobus.domain.teams.state import Surroundings

if TYPE_CHECKING:
    from sisobus.browser.tabs import Tabs

REMEMBERED_ACTIONS = 1000


def _settings(state: State) -> Settings | None:
    if not (has_browser(state) and (browser := state.manifest.browser)):
        return None
    given = state.surroundings or Surroundings(os.path.expanduser("~"), os.defpath, 0o022)
    return Settings(browser.port, browser.program, given.home, given.path)


class Browsers:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._keepers: dict[str, Keeper] = {}
        self._stopping = False
        self.actions: dict[tuple[str, str], tuple[int, asyncio.Task[Any]]] = {}
        """By team and the id of its event: a hash of what was asked, and the doing of it."""

    def changed(self, state: State, names: set[str] | None) -> None:
        """`names` is None after a load, a new manifest or a new standing."""
        if names is not None or self._stopping:
            return
        wanted, folder = _settings(state), Folder(self._home, state.team)
        if keeper := self._keepers.get(state.team):
            keeper.want(wanted)
        elif wanted or os.path.isdir(folder.path):  # The last hub may have died before it could stop one.
            self._keepers[state.team] = Keeper(folder, wanted)

    async def tabs(self, state: State) -> "Tabs":
        check_has_browser(state)
        return await self._keepers[state.team].tabs()

    def remember(self, action: tuple[str, str], asked: int, doing: asyncio.Task[Any]) -> None:
        self.actions[action] = asked, doing
        if len(self.actions) > REMEMBERED_ACTIONS:
            del self.actions[next(iter(self.actions))]

    def pids(self) -> list[int]:
        return [pid for keeper in self._keepers.values() if (pid := keeper.pid())]

    async def stop(self) -> None:
        self._stopping = True
        await asyncio.gather(*[keeper.stop() for keeper in self._keepers.values()])
