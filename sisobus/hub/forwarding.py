"""Passing a request to the leading hub, and its answer back."""

import asyncio
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from sisobus.hub.tasks import first, running
from sisobus.store.cards import Card

CONNECT_SECONDS = 2
IDLE_LINES = 32

Headers = dict[bytes, bytes]

ONE_HOP = frozenset({b"connection", b"keep-alive", b"transfer-encoding", b"upgrade", b"te", b"expect"})


@cache
def _trusting(certificate: str) -> ssl.SSLContext:
    tls = ssl.create_default_context(cadata=certificate)
    tls.check_hostname, tls.verify_flags = False, ssl.VERIFY_X509_PARTIAL_CHAIN
    return tls


class Lines:
    """Connections to the leader. One pool of httpx's would look at each of them for every request, and most wait."""

    def __init__(self) -> None:
        self._idle: defaultdict[str, list[httpx2.AsyncHTTPTransport]] = defaultdict(list)

    @asynccontextmanager
    async def to(self, leader: Card) -> AsyncIterator[httpx2.AsyncHTTPTransport]:
        idle, limits = self._idle[leader.certificate], httpx2.Limits(keepalive_expiry=60)
        line = idle.pop() if idle else httpx2.AsyncHTTPTransport(verify=_trusting(leader.certificate), limits=limits)
        try:
            yield line
        finally:
            idle.append(line)
            if len(idle) > IDLE_LINES:
                await idle.pop(0).aclose()


def request_to(
    leader: Card,
    method: str,
    target: bytes,
    headers: Headers,
    body: bytes | AsyncIterator[bytes] | None,
    seconds: float | None = None,
) -> httpx2.Request:
    timeout = httpx2.Timeout(seconds, connect=CONNECT_SECONDS).as_dict()
    return httpx2.Request(
        method, leader.url or "", headers=headers, content=body, extensions={"timeout": timeout, "target": target}
    )


class Exchange:
    """One request and its answer, both streamed. It ends with its caller, so a dead consumer takes no mail."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self._sent = asyncio.Event()
        self.begun = False

    async def through(self, transport: httpx2.AsyncHTTPTransport, leader: Card, headers: Headers) -> None:
        async with running(self._pass_on(transport, leader, headers)) as passing, running(self._hung_up()) as leaving:
            await first(passing, leaving)

    async def _body(self) -> AsyncIterator[bytes]:
        async for chunk in Request(self._scope, self._receive).stream():
            yield chunk
        self._sent.set()

    async def _hung_up(self) -> None:
        await self._sent.wait()
        await self._receive()
        if not self.begun:
            raise ClientDisconnect

    async def _pass_on(self, transport: httpx2.AsyncHTTPTransport, leader: Card, headers: Headers) -> None:
        scope = self._scope
        target = scope["raw_path"] + (b"?" + scope["query_string"] if scope["query_string"] else b"")
        answer = await transport.handle_async_request(
            request_to(leader, scope["method"], target, headers, self._body())
        )
        try:
            if answer.status_code == 200 and scope["path"].startswith(("/v1/", "/mcp")):
                scope["state"].get("welcome", bool)()
            kept = [(name, value) for name, value in answer.headers.raw if name.lower() not in ONE_HOP]
            self.begun = True
            await self._send({"type": "http.response.start", "status": answer.status_code, "headers": kept})
            async for chunk in answer.aiter_raw():
                await self._send({"type": "http.response.body", "body": chunk, "more_body": True})
        finally:
            await answer.aclose()
        await self._send({"type": "http.response.body", "body": b""})
