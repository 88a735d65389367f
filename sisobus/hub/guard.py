"""What a request must pass before any route sees it.

The routes still decide what a caller may do. This makes sure that one which forgets to ask serves no stranger.
A process that calls the Unix socket by its own name is no stranger, and is checked only if it says it is a browser.
"""

import re
from collections.abc import Iterable

from starlette.requests import cookie_parser
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from sisobus.client.transport import LOOPBACK, UNIX_HOST
from sisobus.domain.errors import Denied, NotNow, SisobusError, Unauthenticated
from sisobus.domain.names import quoted
from sisobus.hub import logins, wire
from sisobus.hub.handlers.base import Host
from sisobus.hub.requests import authenticate, response_to

Headers = dict[bytes, bytes]

_UNIX_HOST = UNIX_HOST.encode()
_LOOPBACK = frozenset(f"[{name}]".encode() if ":" in name else name.encode() for name in LOOPBACK)
_HOST = re.compile(rb"(\[[^\]]*\]|[^:]*?)\.?(:[0-9]*)?")
_PAGE = re.compile(r"/(console|[^/]+\.html)?")
"""These have a login of their own, and show a stranger its form."""


def name_in(host: bytes) -> bytes:
    """Any port will do: a tunnel or a proxy has its own."""
    found = _HOST.fullmatch(host)
    return found[1].lower() if found else host


def _is_page(scope: Scope) -> bool:
    return scope["method"] in ("GET", "HEAD", "POST") and _PAGE.fullmatch(scope["path"]) is not None


class Guard:
    def __init__(self, app: ASGIApp, host: Host, public_names: Iterable[str]) -> None:
        self._app, self._host = app, host
        self._public = frozenset(name.encode() for name in public_names)
        self._names = _LOOPBACK | self._public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        # A proxy in front of the Unix socket names another host, and its process says nothing of who is asking.
        direct = "peer" in scope["state"] and headers.get(b"host") == _UNIX_HOST
        answer = self._app
        try:
            if not direct:
                answer = await self._admit(scope, headers)
            elif b"sec-fetch-site" in headers:
                self._check_site(scope, headers)
        except Exception as error:  # noqa: BLE001 - `failure` logs a fault
            answer = _refusal(wire.failure(error, "the guard"))
        await answer(scope, receive, send)

    async def _admit(self, scope: Scope, headers: Headers) -> ASGIApp:
        state = scope["state"]
        on_unix = state.pop("peer", None) is not None
        self._check_host(headers, on_unix)
        self._check_site(scope, headers)
        if scope["path"] == "/healthz" and scope["method"] in ("GET", "HEAD"):
            return PlainTextResponse("ok\n", headers={"cache-control": "no-store"})
        if await self._is_known(scope, headers, on_unix) and "welcome" in state:
            state["welcome"]()
        return self._app

    def _check_host(self, headers: Headers, on_unix: bool) -> None:
        """A site can point its own name at this address, and its scripts would then be of our origin."""
        if (name := name_in(headers.get(b"host", b""))) not in self._names:
            raise Denied(
                "foreign_host",
                f"The hub does not answer to the name {quoted(name.decode('latin-1'))}. If that is its name, add it "
                f"to SISOBUS_PUBLIC_HOSTS there, and run `sisobus down` and `up`.{_ON_UNIX * on_unix}",
            )

    def _check_site(self, scope: Scope, headers: Headers) -> None:
        """Another port of this host is the same site to a browser, and is refused too."""
        site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
        if site is not None:  # No script can set it, and it holds whatever a proxy does to Host.
            opened = (headers.get(b"sec-fetch-mode"), headers.get(b"sec-fetch-dest")) == (b"navigate", b"document")
            ours = site in (b"same-origin", b"none") or (opened and _is_page(scope) and scope["method"] != "POST")
        else:
            ours = origin is None or self._is_ours(origin.lower(), headers[b"host"].lower())
        if not ours:
            raise Denied("cross_site", "That request came from a page of another site. Open the hub's own page.")

    def _is_ours(self, origin: bytes, host: bytes) -> bool:
        scheme, _, place = origin.partition(b"://")
        proxied = scheme == b"https" and name_in(host) in _LOOPBACK and name_in(place) in self._public
        return place == host or proxied

    async def _is_known(self, scope: Scope, headers: Headers, on_unix: bool) -> bool:
        """It raises for a stranger, alike on every path but a page's."""
        try:
            if not await self._has_login(headers):
                await self._host.bus.identify_early(await authenticate(self._host, scope))
        except SisobusError as error:
            if _is_page(scope):
                return False
            if isinstance(error, Unauthenticated):
                raise Unauthenticated(error.code, error.message + _ON_UNIX * on_unix) from None
            # The cause could name a team, or the store's address.
            kind = NotNow if isinstance(error, NotNow) else Unauthenticated
            raise kind(
                "cannot_check_token", "The hub cannot check the token now. `sisobus doctor` on its machine says why."
            ) from None
        return True

    async def _has_login(self, headers: Headers) -> bool:
        if b"cookie" in headers:
            for name, token in cookie_parser(headers[b"cookie"].decode("latin-1")).items():
                if name.startswith("sisobus-") and (
                    await logins.is_login(self._host.bus, "page", token)
                    or await logins.is_login(self._host.bus, "console", token)
                ):
                    return True
        return False


_ON_UNIX = f" On the Unix socket, a local program that has no token sends `Host: {UNIX_HOST}`."


def _refusal(error: SisobusError) -> Response:
    headers = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
    if isinstance(error, Unauthenticated):
        headers["www-authenticate"] = "Bearer"
    return response_to(error, headers)
