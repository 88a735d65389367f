"""The pages and the console, each behind its login."""

import asyncio
import gzip
import os
import re
from urllib.parse import quote

from starlette.responses import FileResponse, HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from sisobus.domain.browser.events import screenshot_path
from sisobus.domain.errors import NotNow, Refused, Unauthenticated
from sisobus.domain.installation.commands import ListTeams
from sisobus.hub import logins, wire
from sisobus.hub.bus import THE_OPERATOR
from sisobus.hub.console import ConsoleVisit
from sisobus.hub.handlers.base import Host, execute
from sisobus.hub.pages import Pages
from sisobus.hub.visits import Visit, filled
from sisobus.pages.stored import Stored


def routes(host: Host) -> list[Route]:
    return [PageVisit.route(host, "/"), PageVisit.route(host, "/{team}.html"), ConsoleVisit.route(host, "/console")]


def _with_warning(page: Stored) -> bytes:
    return gzip.compress(page.html().replace(b'id="behind" hidden', b'id="behind"', 1), 1)


class PageVisit(Visit):
    scope = "page"
    cookie_seconds = 400 * 86_400
    """The longest that browsers keep a cookie. Each visit starts it anew."""

    @property
    def _team(self) -> str | None:
        return self.request.path_params.get("team")

    def place(self) -> str:
        return "./" if self._team is None else f"./{quote(self._team, safe='')}.html"

    async def log_in(self, shown: str | None) -> Response:
        known = await self.login("page") if shown is None else None
        return self.back(known or await logins.log_in(self.bus, "page", shown))

    async def read(self) -> Response:
        scheme, _, token = self.request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":  # Any other is a proxy's own login.
            await logins.check_token(self.bus, "page", token)
        elif login := await self.login("page"):
            return self.keeping(login, await self._content())
        elif not await self.login("console"):
            raise Unauthenticated("no_token", "")
        return await self._content()

    async def _content(self) -> Response:
        try:
            return await (self._teams() if self._team is None else self._page(self._team))
        except Exception as error:  # noqa: BLE001 - `failure` logs a fault
            failure = wire.failure(error, "a page")
            status = 404 if failure.code in ("unknown_team", "unknown_screenshot") else NotNow.status
            return await filled("problem.html", status, problem=failure.message, passing=status != 404)

    async def _teams(self) -> Response:
        teams = await execute(self.host, ListTeams(), THE_OPERATOR)
        if len(teams) == 1 and "all" not in self.request.query_params:
            return RedirectResponse(f"./{teams[0].team}.html", 303)
        return await filled("teams.html", teams=teams)

    def _screenshot(self, team: str, sha256: str) -> Response:
        path = screenshot_path(self.bus.writer(team).folder, sha256)
        if not (re.fullmatch("[0-9a-f]{64}", sha256) and os.path.isfile(path)):
            raise Refused("unknown_screenshot", "The team has no such screenshot.")
        return FileResponse(path, headers={"cache-control": "private, max-age=3600"})

    async def _page(self, team: str) -> Response:
        if team not in self.bus.teams():
            raise Refused("unknown_team", "There is no team of that name.")
        if sha256 := self.request.query_params.get("screenshot"):
            return self._screenshot(team, sha256)
        asked, pages = self.request.headers, Pages(self.bus.home, team, self.host.mirrors.of(team, "page"))
        waits = asked.get("prefer") != "wait=0"
        page, behind = await pages.best(waits)
        headers, body = {"sisobus-page": "behind" if behind else "current"}, page.gzipped
        if behind and waits:  # An open page shows the warning by itself.
            body = await asyncio.to_thread(_with_warning, page)
        else:
            headers |= {"etag": f'W/"{page.edition}"', "cache-control": "private, no-cache"}
            if f'"{page.edition}"' in asked.get("if-none-match", ""):
                return Response(None, 304, headers)
        if "gzip" in asked.get("accept-encoding", ""):
            return HTMLResponse(body, headers=headers | {"content-encoding": "gzip"})
        return HTMLResponse(await asyncio.to_thread(gzip.decompress, body), headers=headers)
