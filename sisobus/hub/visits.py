"""A browser's request, and the login that the pages and the console are behind.

Every address is relative and all are in one folder, so that they and the cookies work under any prefix.
"""

import asyncio
from abc import ABC, abstractmethod
from typing import ClassVar
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from sisobus.domain.errors import Denied, NotNow, Unauthenticated
from sisobus.domain.installation.commands import LoginScope
from sisobus.hub import logins
from sisobus.hub.handlers.base import Host
from sisobus.hub.requests import SCHEME_HEADER

FORM_BYTES = 4096

_HEADERS = {
    "content-security-policy": "frame-ancestors 'none'",
    "x-frame-options": "DENY",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "vary": "Accept-Encoding, Authorization, Cookie",
}


async def filled(template: str, status: int = 200, **values: object) -> Response:
    def fill() -> str:
        from sisobus.pages.templates import render  # Jinja would slow every start.

        return render(template, **values)

    return HTMLResponse(await asyncio.to_thread(fill), status)


class Visit(ABC):
    scope: ClassVar[LoginScope]
    cookie_seconds: ClassVar[int]

    def __init__(self, host: Host, request: Request) -> None:
        self.host, self.bus, self.request = host, host.bus, request

    @classmethod
    def route(cls, host: Host, path: str) -> Route:
        async def serve(request: Request) -> Response:
            response = await cls(host, request)._answer()
            response.headers.update(_HEADERS)
            response.headers.setdefault("cache-control", "no-store")
            return response

        return Route(path, serve, methods=["GET", "POST"])

    @abstractmethod
    def place(self) -> str:
        """The relative address that was asked for, without a code."""

    @abstractmethod
    async def read(self) -> Response: ...

    @abstractmethod
    async def log_in(self, shown: str | None) -> Response:
        """For whoever has used a code, or has shown this token."""

    async def _answer(self) -> Response:
        try:
            if self.request.method == "POST":
                return await self.submit()
            if self.request.method == "GET" and "code" in self.request.query_params:
                return await self._follow_link(self.request.query_params["code"])
            return await self.read()
        except ClientDisconnect:
            return Response(status_code=400)
        except NotNow as error:  # It is not known yet who is asking, so they are told no more.
            return await filled("problem.html", error.status, problem="The hub cannot reach its store.", passing=True)
        except (Unauthenticated, Denied) as error:
            response = await filled("login.html", error.status, problem=error.message, scope=self.scope)
            response.headers["www-authenticate"] = "Bearer"
            return response

    def _cookie(self, scope: LoginScope) -> str:
        # Every port of a host shares its cookies, and another installation may be on one.
        return f"sisobus-{self.bus.shared.installation}{'-console' * (scope == 'console')}"

    async def login(self, scope: LoginScope) -> str | None:
        token = self.request.cookies.get(self._cookie(scope))
        return token if token and await logins.is_login(self.bus, scope, token) else None

    def keeping(self, token: str, response: Response) -> Response:
        headers = self.request.headers
        secure = (
            headers.get(SCHEME_HEADER.decode(), self.request.scope["scheme"]) == "https"
            or headers.get("x-forwarded-proto", "").lower().startswith("https")
            or "proto=https" in headers.get("forwarded", "").lower().replace('"', "")
            or headers.get("origin", "").startswith("https:")
        )
        name, seconds = self._cookie(self.scope), self.cookie_seconds if token else 0
        response.set_cookie(name, token, seconds, path=None, secure=secure, httponly=True, samesite="lax")
        return response

    def back(self, token: str, fragment: str = "") -> Response:
        return self.keeping(token, RedirectResponse(self.place() + fragment, 303))

    async def _follow_link(self, code: str) -> Response:
        if logins.use_code(self.scope, code):
            return await self.log_in(None)
        if login := await self.login(self.scope):
            return self.back(login)
        raise Unauthenticated("bad_code", "That link has been used or has run out. It works once, for five minutes.")

    async def _form(self) -> dict[str, str]:
        body = b""
        async for chunk in self.request.stream():
            if len(body := body + chunk) > FORM_BYTES:
                raise Unauthenticated("bad_token", "That is too long to be a code or a token.")
        return dict(parse_qsl(body.decode(errors="replace")))

    async def submit(self) -> Response:
        form = await self._form()
        if "logout" in form:
            for login in filter(None, [await self.login("page"), await self.login("console")]):
                await logins.log_out(self.bus, login)
            return self.back("")
        secret = form.get("secret", "").strip()
        return await self.log_in(None if logins.use_code(self.scope, secret) else secret)
