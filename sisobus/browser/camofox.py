"""Requests to one server, and its failures in words that say what to do."""

import asyncio
import json
import logging
from contextlib import suppress
from typing import Any, TypeVar

import anyio
import httpx2
import msgspec
from msgspec import Struct

from sisobus.browser.folder import LOOPBACK, Server
from sisobus.domain.browser.commands import REQUEST_SECONDS
from sisobus.domain.errors import Refused
from sisobus.domain.names import first_line

logging.getLogger("httpx2").setLevel(logging.WARNING)  # It would write a line for each request.

T = TypeVar("T")

LOOK_FIRST = "It may have happened all the same, so look with `sisobus browse snapshot` before you repeat it."
_REFS = "Take a `sisobus browse snapshot`, and use one of its refs."
_ADVICE = {
    "stale_refs": f"The page has no such ref now. {_REFS}",
    "element_not_actionable": f"That element is missing, hidden or covered, or cannot be used that way. {_REFS} "
    "In a drop-down list, `type` the option with `--keys`.",
    "ambiguous_selector": f"The selector matches several elements. {_REFS}",
    "invalid_selector": f"That is neither a ref, such as e3, nor a valid selector. {_REFS}",
    "page_changed": f"The page changed meanwhile. {LOOK_FIRST}",
    "navigation_race": f"The page went elsewhere meanwhile. {LOOK_FIRST}",
    "ssl_error": "The site's certificate is not trusted. Check the address.",
    "destination_unavailable": "The site answered with a server error. Check it, and open the page again.",
    "concurrency_timeout": "The browser is busy with other agents' pages, and did nothing. Try again.",
    "browser_launch_timeout": "Camoufox did not start. server.log in the team's browser folder says why.",
}
_ADVICE_BY_ACTION = {"navigate": "Check the address, and that the site is up.", "click": LOOK_FIRST, "type": LOOK_FIRST}
_CHECK_INSTALL = "Try again. If that fails too, server.log in the team's browser folder may say why."
_TAB_LOST = ("session_expired", "tab_unresponsive")


class TabGone(Refused):
    """Its code is camofox's reason, if it gave one."""


class _Failure(Struct):
    error: str = ""
    code: str | int = ""


def _failure(response: httpx2.Response, private: bool, advice: str) -> Refused:
    said, status = _Failure(), response.status_code
    with suppress(msgspec.DecodeError):
        said = msgspec.json.decode(response.content, type=_Failure)
    if status in (404, 410) or said.code in _TAB_LOST:
        return TabGone(str(said.code) or "tab_gone", "The browser lost the tab. Open the page again.")
    if isinstance(said.code, str) and said.code in _ADVICE:
        return Refused(said.code, _ADVICE[said.code])
    # camofox's status is left out where there are words, since it would be taken for the site's.
    told = first_line(said.error, 400).rstrip(".") if said.error and not private else f"camofox answered {status}"
    return Refused("browser_failed", f"The browser failed: {told}. {advice}")


class Camofox:
    def __init__(self, server: Server, team: str) -> None:
        """Call it in a thread. It loads what httpx2 would load at the first request, on the hub's time."""
        anyio.run(anyio.sleep, 0)
        self.server, self.team = server, team
        # With no idle connection, none can be found closed just as a click is sent down it.
        self._http = httpx2.AsyncClient(
            base_url=f"http://{LOOPBACK}:{server.started.port}",
            trust_env=False,
            limits=httpx2.Limits(max_keepalive_connections=0),
            timeout=None,
        )

    async def status_without_key(self, path: str, seconds: float) -> int | None:
        with suppress(httpx2.HTTPError, TimeoutError):
            async with asyncio.timeout(seconds):
                return (await self._http.get(path)).status_code
        return None

    async def send(self, method: str, path: str, fields: dict[str, Any], private: bool = False) -> bytes:
        """`private` fields are secrets, which camofox's own account of a failure may quote."""
        if not await asyncio.to_thread(self.server.holds_its_port):  # Whatever has the port now must not get the key.
            raise Refused("browser_stopped", "The browser has just stopped, and nothing was sent to it. Try again.")
        started, fields = self.server.started, {"userId": self.team} | fields
        key = started.api_key if path.endswith("/cookies") and method == "POST" else started.access_key
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        body, query = (msgspec.json.encode(fields), None) if method == "POST" else (None, fields)
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                response = await self._http.request(method, path, content=body, params=query, headers=headers)
        except (httpx2.HTTPError, TimeoutError) as error:
            raise Refused("outcome_unknown", f"The browser did not answer. {LOOK_FIRST}") from error
        if response.status_code != 200:
            raise _failure(response, private, _ADVICE_BY_ACTION.get(path.rpartition("/")[2], _CHECK_INSTALL))
        return response.content

    async def ask(self, kind: type[T], method: str, path: str, **fields: Any) -> T:
        answer = await self.send(method, path, fields)
        try:
            return msgspec.json.decode(_whole_characters(answer), type=kind)
        except ValueError as error:
            version = self.server.started.version
            raise Refused("browser_failed", f"camofox {version} gave an unknown answer. {LOOK_FIRST}") from error


def _whole_characters(answer: bytes) -> bytes:
    """camofox cuts long text by UTF-16 units, and half an emoji is not valid to msgspec."""
    return json.dumps(json.loads(answer), ensure_ascii=False).encode(errors="replace")
