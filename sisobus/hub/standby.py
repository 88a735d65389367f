"""A hub that does not lead. It passes every request on to the one that does, so its host's agents, workers and
operator keep one address through any takeover."""

import asyncio
import hmac
import logging
import ssl
from collections.abc import Callable
from pathlib import Path

import httpx2
import msgspec
from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from sisobus.client.transport import UNIX_HOST
from sisobus.config.home import Home
from sisobus.config.settings import Settings
from sisobus.domain.errors import NotNow
from sisobus.domain.installation.commands import Info, Stopped
from sisobus.hub import paging, wire
from sisobus.hub.forwarding import CONNECT_SECONDS, ONE_HOP, Exchange, Headers, Lines, request_to
from sisobus.hub.guard import name_in
from sisobus.hub.hosts import Hosts
from sisobus.hub.peers import Lineage, lineage_of
from sisobus.hub.requests import HOST_HEADER, LINEAGE_HEADER, PROXIED, SCHEME_HEADER, response_to
from sisobus.hub.tasks import until
from sisobus.store import lease, warming
from sisobus.store.cards import Card
from sisobus.store.connection import Store

logger = logging.getLogger(__name__)

WARM_SECONDS = 30

_OUR_OWN = ("/v1/info", "/v1/down")


class Standby:
    def __init__(
        self, home: Home, settings: Settings, hosts: Hosts, describe: Callable[[], Info], stop: Callable[[], None]
    ) -> None:
        self._home, self._hosts, self._describe, self._stop = home, hosts, describe, stop
        self._settings = settings
        self._names = {name.encode() for name in settings.public_names()}
        self._lines = Lines()

    async def page_about_the_store(self) -> None:
        """When no hub can use Redis none leads, so nobody else would. It goes on through attempts to lead that fail."""
        hosts = self._hosts

        async def trouble() -> object:
            problems = self._describe().problems
            return problems.get("_lease") or (not hosts.are_led() and problems.get("_leading", "No hub leads."))

        while paging.channels(self._settings):
            if not hosts.at_work:
                await until(lambda: hosts.at_work, paging.watch_the_store(self._home, self._settings, trouble))
            await asyncio.sleep(1)

    async def keep_warm(self, store: Store) -> None:
        while True:
            try:
                await warming.catch_up(store, Path(self._home.file("derived")))
            except Exception as error:  # noqa: BLE001 - a takeover is only slower without it
                logger.warning("Could not keep up with the logs: %s", error)
            await asyncio.sleep(WARM_SECONDS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == "/healthz":
            return await PlainTextResponse("ok\n", headers={"cache-control": "no-store"})(scope, receive, send)
        exchange = Exchange(scope, receive, send)
        try:
            headers, is_operator = self._headers_for(scope)
            if scope["path"] in _OUR_OWN and scope["method"] == "POST":
                answer = await self._answer(scope["path"], headers, is_operator)
                return await answer(scope, receive, send)
            leader = self._leader()
            async with self._lines.to(leader) as line:
                await until(lambda: self._hosts.leader != leader.name, exchange.through(line, leader, headers))
            if not exchange.begun:
                raise lease.taken_over()
        except ClientDisconnect:
            pass
        except Exception as error:  # noqa: BLE001 - `failure` logs a fault
            if not exchange.begun:
                await response_to(wire.failure(self._explained(error), scope["path"]))(scope, receive, send)
        return None

    def _explained(self, error: Exception) -> Exception:
        if not isinstance(error, (httpx2.TransportError, ssl.SSLError)):
            return error
        return NotNow(
            "no_leader",
            f"The hub on host {self._hosts.leader} leads, and does not answer ({str(error) or 'timed out'}). If it is "
            "dead, another takes over within seconds. Otherwise check its SISOBUS_LISTEN and SISOBUS_PUBLIC_HOSTS.",
        )

    def _leader(self) -> Card:
        hosts = self._hosts
        if hosts.leader != hosts.name and (card := hosts.cards.get(hosts.leader or "")) and card.url:
            return card
        raise NotNow("no_leader", "No hub leads just now. If that lasts, run `sisobus doctor` on a host that may lead.")

    def _headers_for(self, scope: Scope) -> tuple[Headers, bool]:
        """And whether the caller is this host's operator, as far as that can be told without the logs."""
        headers = {name: value for name, value in scope["headers"] if name not in ONE_HOP}
        if HOST_HEADER in headers or LINEAGE_HEADER in headers:
            # Another standby thinks that we lead. Passing that on could go round for ever, or lose who is calling.
            raise lease.taken_over()
        headers |= {HOST_HEADER: self._hosts.signature().encode(), SCHEME_HEADER: scope["scheme"].encode()}
        ours, peer, host = (
            f"Bearer {self._hosts.operator_token}".encode(),
            scope["state"].get("peer"),
            headers.get(b"host", b""),
        )
        direct = peer is not None and host == UNIX_HOST.encode()
        lineage: Lineage | None = None
        if direct and b"authorization" not in headers and PROXIED.isdisjoint(headers):
            lineage = peer.lineage = peer.lineage or lineage_of(peer.pid, self._hosts.name)
            headers |= {b"authorization": ours, LINEAGE_HEADER: msgspec.json.encode(lineage)}
        if direct or name_in(host) in self._names:  # The leader refuses any name but its own and loopback's.
            headers[b"host"] = b"localhost"
        return headers, hmac.compare_digest(headers.get(b"authorization", b""), ours) and not (lineage and lineage.tag)

    async def _answer(self, path: str, headers: Headers, is_operator: bool) -> Response:
        """`info` and `down` are about this host. The leader, if there is one, says whether the caller may ask."""
        info = self._describe()
        try:
            leader = self._leader()
            request = request_to(
                leader, "POST", b"/v1/info", headers | {b"content-length": b"2"}, b"{}", CONNECT_SECONDS
            )
            async with self._lines.to(leader) as line:
                theirs = await line.handle_async_request(request)
                body = await theirs.aread()
            if theirs.status_code == 200:
                info = msgspec.structs.replace(
                    info, problems=msgspec.json.decode(body, type=Info).problems | info.problems
                )
            elif theirs.status_code < 500 or not is_operator:
                return Response(body, theirs.status_code, media_type="application/json")
        except (NotNow, httpx2.TransportError) as error:
            if not is_operator:
                raise
            info.problems["_leader"] = str(self._explained(error))
        if path == "/v1/info":
            return Response(wire.encode(info), media_type="application/json")
        Path(self._home.down_marker).touch()
        asyncio.get_running_loop().call_soon(self._stop)
        return Response(wire.encode(Stopped(None, self._home.tmux_socket)), media_type="application/json")
