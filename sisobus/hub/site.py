"""The pages, behind their login.

Every address is relative and all are in one folder, so that they and the cookie work under any prefix.
"""

import asyncio
import gzip
import os
import re
from urllib.parse import parse_qsl, quote

from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from sisobus.domain.browser.events import screenshot_path
from sisobus.domain.errors import Denied, NotNow, Refused, Unauthenticated
from sisobus.domain.installation.commands import ListTeams
from sisobus.hub import logins, wire
from sisobus.hub.bus import THE_OPERATOR
from sisobus.hub.handlers.base import Host, execute
from sisobus.hub.pages import Pages
from sisobus.pages.stored import Stored

LOGIN_SECONDS = 400 * 86_400
"""The longest that browsers keep a cookie. Each visit starts it anew."""
FORM_BYTES = 4096

_HEADERS = {
    "content-security-policy": "frame-ancestors 'none'",
    "x-frame-options": "DENY",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "vary": "Accept-Encoding, Authorization, Cookie",
}


def routes(host: Host) -> list[Route]:
    async def serve(request: Request) -> Response:
        response = await Visit(host, request).answer()
        response.headers.update(_HEADERS)
        response.headers.setdefault("cache-control", "no-store")
        return response

    return [Route(path, serve, methods=["GET", "POST"]) for path in ("/", "/{team}.html")]


async def _filled(template: str, status: int = 200, **values: object) -> Response:
    def fill() -> str:
        from sisobus.pages.templates import render  # Jinja would slow every start.

        return render(template, **values)

    return HTMLResponse(await asyncio.to_thread(fill), status)


def _with_warning(page: Stored) -> bytes:
    return gzip.compress(page.html().replace(b'id="behind" hidden', b'id="behind"', 1), 1)


class Visit:
    def __init__(self, host: Host, request: Request) -> None:
        self._host, self._bus, self._request = host, host.bus, request
        self._team: str | None = request.path_params.get("team")
        # Every port of a host shares its cookies, and another installation may be on one.
        self._cookie = f"sisobus-{host.bus.shared.installation}"

    async def answer(self) -> Response:
        try:
            if self._request.method == "POST":
                return await self._submit()
            if self._request.method == "GET" and "code" in self._request.query_params:
                return await self._follow_link(self._request.query_params["code"])
            return await self._read()
        except ClientDisconnect:
            return Response(status_code=400)
        except NotNow as error:  # It is not known yet who is asking, so they are told no more.
            return await _filled("problem.html", error.status, problem="The hub cannot reach its store.", passing=True)
        except (Unauthenticated, Denied) as error:
            response = await _filled("login.html", error.status, problem=error.message)
            response.headers["www-authenticate"] = "Bearer"
            return response

    async def _login(self) -> str | None:
        token = self._request.cookies.get(self._cookie)
        return token if token and await logins.role_of(self._bus, token) == "page" else None

    def _keeping(self, token: str, response: Response) -> Response:
        headers = self._request.headers
        secure = (
            headers.get("x-forwarded-proto", "").lower().startswith("https")
            or "proto=https" in headers.get("forwarded", "").lower().replace('"', "")
            or headers.get("origin", "").startswith("https:")
        )
        seconds = LOGIN_SECONDS if token else 0
        response.set_cookie(self._cookie, token, seconds, path=None, secure=secure, httponly=True, samesite="lax")
        return response

    def _back(self, token: str) -> Response:
        name = "" if self._team is None else f"{quote(self._team, safe='')}.html"
        return self._keeping(token, RedirectResponse(f"./{name}", 303))

    async def _follow_link(self, code: str) -> Response:
        valid, login = logins.use_code(code), await self._login()
        if not (valid or login):
            raise Unauthenticated(
                "bad_code", "That link has been used or has run out. It works once, for five minutes."
            )
        return self._back(login or await logins.log_in(self._bus))

    async def _form(self) -> dict[str, str]:
        if self._request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise Denied("cross_site", "That form came from another site. Use this one.")
        body = b""
        async for chunk in self._request.stream():
            if len(body := body + chunk) > FORM_BYTES:
                raise Unauthenticated("bad_token", "That is too long to be a code or a token.")
        return dict(parse_qsl(body.decode(errors="replace")))

    async def _submit(self) -> Response:
        form = await self._form()
        if "logout" in form:
            if login := await self._login():
                await logins.log_out(self._bus, login)
            return self._back("")
        secret = form.get("secret", "").strip()
        return self._back(await logins.log_in(self._bus, None if logins.use_code(secret) else secret))

    async def _read(self) -> Response:
        scheme, _, token = self._request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":  # Any other is a proxy's own login.
            await logins.check_token(self._bus, token)
            return await self._content()
        if login := await self._login():
            return self._keeping(login, await self._content())
        raise Unauthenticated("no_token", "")

    async def _content(self) -> Response:
        try:
            return await (self._teams() if self._team is None else self._page(self._team))
        except Exception as error:  # noqa: BLE001 - `failure` logs a fault
            failure = wire.failure(error, "a page")
            status = 404 if failure.code in ("unknown_team", "unknown_screenshot") else NotNow.status
            return await _filled("problem.html", status, problem=failure.message, passing=status != 404)

    async def _teams(self) -> Response:
        teams = await execute(self._host, ListTeams(), THE_OPERATOR)
        if len(teams) == 1 and "all" not in self._request.query_params:
            return RedirectResponse(f"./{teams[0].team}.html", 303)
        return await _filled("teams.html", teams=teams)

    def _screenshot(self, team: str, sha256: str) -> Response:
        path = screenshot_path(self._bus.writer(team).folder, sha256)
        if not (re.fullmatch("[0-9a-f]{64}", sha256) and os.path.isfile(path)):
            raise Refused("unknown_screenshot", "The team has no such screenshot.")
        return FileResponse(path, headers={"cache-control": "private, max-age=3600"})

    async def _page(self, team: str) -> Response:
        if team not in self._bus.teams():
            raise Refused("unknown_team", "There is no team of that name.")
        if sha256 := self._request.query_params.get("screenshot"):
            return self._screenshot(team, sha256)
        asked, pages = self._request.headers, Pages(self._bus.home, team, self._host.mirrors.of(team, "page"))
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
