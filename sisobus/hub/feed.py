"""The live event feed: the `log` command, asked again and again, as server-sent events.

The next page is read only when the socket has taken the last, so a slow reader costs one page and no queue.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import nullcontext
from functools import partial
from typing import Annotated

import msgspec
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from sisobus.domain.agents.roster import Credential
from sisobus.domain.history.commands import Page, ReadLog
from sisobus.hub import wire
from sisobus.hub.handlers.base import Host, execute
from sisobus.hub.handlers.history import GATHER_SECONDS
from sisobus.hub.requests import authenticate

Who = Callable[[], Awaitable[Credential]]
"""Asked for each page, since the credential of a service token does not show that it was revoked later."""

_HEADERS = {"cache-control": "no-store", "x-accel-buffering": "no", "x-content-type-options": "nosniff"}

_catching_up = asyncio.Lock()
"""Readers that are behind take turns, so a send waits for one page however many they are. None holds it to write."""


class _Asked(msgspec.Struct, forbid_unknown_fields=True):
    team: str | None = None
    since: Annotated[str, msgspec.Meta(pattern=r"^(now|[0-9]{1,15}(-[0-9a-f]{1,32})?)\Z")] = "0"
    type: str | None = None
    agent: str | None = None
    keep_alive: Annotated[float, msgspec.Meta(ge=0.1, le=300)] = 15
    """Seconds. Proxies commonly drop a connection that has been silent for 60."""


def _asked(request: Request) -> _Asked:
    if len(request.query_params.multi_items()) > len(request.query_params):
        raise wire.invalid_request("a parameter is given twice; several types go in one, with commas between")
    fields = {name: value for name, value in request.query_params.items() if value}
    # A browser reconnects to the address that it began with, so the header has the later word.
    if last := request.headers.get("last-event-id"):
        fields["since"] = last
    try:
        return msgspec.convert(fields, _Asked, strict=False)
    except msgspec.ValidationError as error:
        reason = "`since` and Last-Event-ID take a seq, an id from this feed, or `now`"
        raise wire.invalid_request(reason if "$.since" in str(error) else str(error)) from error


def _frames(page: Page) -> bytes:
    # JSON has no raw line ends, so no text can end a frame or forge one.
    return b"".join(
        b"id: %d-%s\ndata: %s\n\n" % (entry["seq"], entry["commit"].encode(), wire.encode(entry))
        for entry in page.events
    )


def _keep_alive(page: Page) -> bytes:
    """An id with no data moves a reader's cursor past what its filter left out."""
    return b": keep-alive\nid: %d-%s\n\n" % (page.seq, page.commit.encode()) if page.seq else b": keep-alive\n\n"


async def _stream(host: Host, who: Who, query: ReadLog, page: Page, keep_alive: float) -> AsyncIterator[bytes]:
    due = time.monotonic()
    try:
        while True:
            if page.events or time.monotonic() >= due:
                yield _frames(page) or _keep_alive(page)
                due = time.monotonic() + keep_alive
            await asyncio.sleep(0 if page.more else GATHER_SECONDS)
            wait = max(0.001, due - time.monotonic())
            query = msgspec.structs.replace(query, since=page.seq, commit=page.commit, wait=wait)
            async with _catching_up if page.more else nullcontext():
                page = await execute(host, query, await who())
            await who()  # It may have been revoked during the wait.
    except Exception as error:  # noqa: BLE001 - `failure` logs a fault
        yield b"event: end\ndata: %s\n\n" % wire.encode(wire.failure(error, "the feed").as_json())


async def respond(host: Host, request: Request, who: Who) -> Response:
    """The feed that the request asks for. What is wrong from the start is raised, so that it gets its own status."""
    credential, asked = await who(), _asked(request)
    seq, _, commit = asked.since.partition("-")
    query = ReadLog("now" if seq == "now" else int(seq), commit or None, asked.type, asked.agent, team=asked.team)
    if query.team is None:  # Settled now, so that the feed of the only team outlives the making of a second.
        query.team = (await host.bus.admit(query, credential))[0].team
    first = await execute(host, query, credential)
    frames = () if request.method == "HEAD" else _stream(host, who, query, first, asked.keep_alive)
    return StreamingResponse(frames, headers=_HEADERS, media_type="text/event-stream")


def routes(host: Host) -> list[Route]:
    async def events(request: Request) -> Response:
        return await respond(host, request, partial(authenticate, host, request.scope))

    return [Route("/v1/events", events)]
