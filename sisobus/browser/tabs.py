"""Page actions. The team is camofox's user, and each agent has a group of tabs: its own, and any pop-ups."""

import asyncio
import re
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress

import msgspec
from msgspec import Struct

from sisobus.browser.camofox import Camofox, TabGone
from sisobus.browser.launch import IDLE_MINUTES, MOST_TABS
from sisobus.domain.browser.commands import Cookie, ImportedCookies, Page, Snapshot, TypeText, sites_of
from sisobus.domain.browser.decide import address_of
from sisobus.domain.errors import Refused
from sisobus.domain.names import some

LISTING_SECONDS = 5
BATCH_BYTES, BATCH_COOKIES = 90_000, 500
"""camofox takes 100 KB and 500 cookies a request."""
MOST_REFUSED = 50
"""Finding one refused cookie takes up to 18 requests, so a file that is full of them is given up."""
PNG = b"\x89PNG\r\n\x1a\n"
_WHILE_WORKING = ("tab_timeout", "page_crashed", "tab_destroyed", "session_expired")


class Tab(Struct, rename="camel"):
    tab_id: str
    url: str = ""
    list_item_id: str = ""
    popup: bool = False


class _Waited(Struct):
    ready: bool


class _Listing(Struct):
    tabs: list[Tab]


class _Answer(Struct, rename="camel"):
    url: str
    http_status: int | None = None
    snapshot: str = ""
    next_offset: int | None = None


def _element(target: str) -> dict[str, str]:
    ref = re.fullmatch(r"\[?(e\d+)\]?", target.strip())
    return {"ref": ref[1]} if ref else {"selector": target}


def _batches(cookies: Sequence[Cookie]) -> Iterator[range]:
    start = total = 0
    for place, cookie in enumerate(cookies):
        size = len(msgspec.json.encode(cookie)) + 1
        if place > start and (total + size > BATCH_BYTES or place - start == BATCH_COOKIES):
            yield range(start, place)
            start, total = place, 0
        total += size
    yield range(start, len(cookies))


class Tabs:
    def __init__(self, camofox: Camofox, current: dict[str, Tab]) -> None:
        """`current` has the tab that each agent last saw. It outlives a server, so as to say where one was."""
        self.camofox, self._current = camofox, current
        self._turns = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def _look_around(self, agent: str) -> list[Tab]:
        """Every tab, once the agent's newest is its current one. One hung page holds up the whole list."""
        with suppress(TimeoutError):
            async with asyncio.timeout(LISTING_SECONDS):
                tabs = (await self.camofox.ask(_Listing, "GET", "/tabs")).tabs
            own = [tab for tab in tabs if tab.list_item_id == agent]
            for tab in reversed(own):
                tab.popup = tab is not own[0]
                if await self._is_there(tab):
                    self._current[agent] = tab
                    break
            return tabs
        return []

    async def _is_there(self, tab: Tab) -> bool:
        """camofox still lists a pop-up that has closed itself, and an action in that would close every agent's tab."""
        with suppress(TabGone):
            path = f"/tabs/{tab.tab_id}/wait"
            return not tab.popup or (await self.camofox.ask(_Waited, "POST", path, waitForNetwork=False)).ready
        return False

    @asynccontextmanager
    async def _tab(self, agent: str, newest: bool = False) -> AsyncIterator[Tab]:
        """Refs belong to the tab of the last snapshot, so only a snapshot moves on to a pop-up."""
        async with self._turns[agent]:
            if newest or agent not in self._current:
                await self._look_around(agent)
            if (tab := self._current.get(agent)) is None:
                raise Refused("no_tab", "You have no page open. Start with `sisobus browse open URL`.")
            if not (newest or await self._is_there(tab)):
                raise Refused("popup_closed", "The pop-up has closed. `sisobus browse snapshot` shows the page behind.")
            try:
                yield tab
            except TabGone as gone:
                cause = (
                    "hung or crashed, and was closed. What you asked may have happened first"
                    if gone.code in _WHILE_WORKING
                    else f"has closed, as tabs do after {IDLE_MINUTES} idle minutes, a restart or three failed loads"
                )
                raise Refused(
                    "tab_gone",
                    f"Your tab {cause}. It was at {address_of(tab.url)}. Go on with `sisobus browse open URL`.",
                ) from gone

    async def _at(self, tab: Tab, method: str, action: str, **fields: object) -> _Answer:
        answer = await self.camofox.ask(_Answer, method, f"/tabs/{tab.tab_id}/{action}", **fields)
        tab.url = answer.url
        return answer

    async def _new(self, group: str) -> Tab:
        """With no address: if that failed to load, the tab's id would be lost."""
        return await self.camofox.ask(Tab, "POST", "/tabs", sessionKey=group)

    async def open(self, agent: str, url: str) -> Page:
        async with self._turns[agent]:
            tabs = await self._look_around(agent)
            if tab := self._current.get(agent):
                try:
                    return await self._load(tab, url)
                except TabGone as gone:
                    if gone.code in _WHILE_WORKING:
                        raise
            if len(tabs) >= MOST_TABS:
                raise Refused(
                    "too_many_tabs", f"The team has {MOST_TABS} tabs open. Someone must run `sisobus browse close`."
                )
            tab = self._current[agent] = await self._new(agent)
            return await self._load(tab, url)

    async def _load(self, tab: Tab, url: str) -> Page:
        answer = await self._at(tab, "POST", "navigate", url=url)
        return Page(answer.url, answer.http_status)

    async def snapshot(self, agent: str, offset: int) -> Snapshot:
        async with self._tab(agent, newest=not offset) as tab:
            answer = await self._at(tab, "GET", "snapshot", offset=offset)
        return Snapshot(answer.url, answer.snapshot, answer.next_offset)

    async def click(self, agent: str, target: str) -> Page:
        async with self._tab(agent) as tab:
            return Page((await self._at(tab, "POST", "click", **_element(target))).url)

    async def type(self, agent: str, asked: TypeText) -> None:
        fields = {"text": asked.text, "mode": "keyboard" if asked.keys else "fill", "pressEnter": asked.enter}
        async with self._tab(agent) as tab:
            await self.camofox.send("POST", f"/tabs/{tab.tab_id}/type", fields | _element(asked.target), private=True)

    async def screenshot(self, agent: str, full_page: bool) -> tuple[str, bytes]:
        """The page's address, and the PNG."""
        async with self._tab(agent) as tab:
            png = await self.camofox.send("GET", f"/tabs/{tab.tab_id}/screenshot", {"fullPage": full_page})
            if not png.startswith(PNG):
                raise Refused("browser_failed", "The browser's screenshot is no PNG. Take it again.")
            return (await self._at(tab, "GET", "stats")).url, png

    async def close(self, agent: str) -> None:
        async with self._turns[agent]:
            await self.camofox.send("DELETE", f"/tabs/group/{agent}", {})
            self._current.pop(agent, None)

    async def _takes(self, cookies: Sequence[Cookie]) -> bool:
        path = f"/sessions/{self.camofox.team}/cookies"
        try:
            await self.camofox.send("POST", path, {"cookies": cookies}, private=True)
        except Refused as error:
            if error.code != "browser_failed":
                raise
            # If even this fails, the fault is the browser's, and its account can quote no cookie.
            await self.camofox.send("POST", path, {"cookies": []})
            return False
        return True

    async def import_cookies(self, cookies: Sequence[Cookie]) -> ImportedCookies:
        """One cookie that the browser dislikes fails its whole batch, unnamed. Halving the batch finds it."""
        waiting, refused = deque(_batches(cookies)), list[int]()
        while waiting and len(refused) <= MOST_REFUSED:
            batch = waiting.popleft()
            if await self._takes(cookies[batch.start : batch.stop]):
                continue
            if half := len(batch) // 2:
                waiting.extendleft([batch[half:], batch[:half]])
            else:
                refused.append(batch.start)
        if waiting or len(refused) == len(cookies):
            done = len(cookies) - len(refused) - sum(map(len, waiting))
            sites = some(sites_of(cookies[place] for place in refused))
            raise Refused(
                "cookies_refused",
                f"The browser took {done:,} of the {len(cookies):,} cookies, and refused those of {sites} as not "
                "valid. Export only the site that you need, in another format if it is one of these.",
            )
        return ImportedCookies(refused)

    async def probe(self, group: str) -> None:
        await self.camofox.send("DELETE", f"/tabs/{(await self._new(group)).tab_id}", {})
