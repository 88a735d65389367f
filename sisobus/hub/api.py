"""The HTTP API: `POST /v1/ROUTE` for each declared command, as JSON; `/mcp`; `GET /metrics`; and the pages."""

import asyncio
import gc
import sys
from collections.abc import Coroutine
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from sisobus.domain.catalogue import COMMANDS
from sisobus.domain.errors import Denied, Refused, SisobusError
from sisobus.hub import feed, handlers, metrics, openapi, site, wire
from sisobus.hub.handlers.base import Host, execute
from sisobus.hub.requests import authenticate, read_body, response_to

if TYPE_CHECKING:
    from sisobus.hub.mcp import Endpoint

for _module in iter_modules(handlers.__path__, "sisobus.hub.handlers."):
    import_module(_module.name)

_ROUTES = {f"/v1/{route}": route for route in COMMANDS}

IMPORT_SWITCH_SECONDS = 0.0002
"""How long the importing thread may keep the interpreter. A send needs it many times, and the default is 5 ms."""


async def _unless_abandoned(work: Coroutine[Any, Any, Any], receive: Receive) -> Any:
    """A long wait ends with its caller, so that a dead consumer does not go on to take mail."""
    working, listening = asyncio.ensure_future(work), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([working, listening], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        listening.cancel()


async def _serve_command(host: Host, scope: Scope, receive: Receive, send: Send) -> None:
    try:
        credential = await authenticate(host, scope)
        if scope["query_string"]:  # Left unread, a `key` there would let a retry be stored twice.
            raise wire.invalid_request("a command's fields, `team` and `key` too, go in its JSON body, not after `?`")
        command = wire.decode(_ROUTES[scope["path"]], await read_body(receive))
        work = execute(host, command, credential)
        status, body = 200, wire.encode(await (_unless_abandoned(work, receive) if command.patience() else work))
    except ClientDisconnect:
        return
    except Exception as error:  # noqa: BLE001 - `failure` logs a fault
        failure = wire.failure(error, scope["path"])
        status, body = failure.status, wire.encode(failure.as_json())
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def _import_mcp(host: Host) -> "Endpoint":
    """Runs in a thread, since the SDK takes most of a second to import and sends must go on meanwhile."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(IMPORT_SWITCH_SECONDS)
    gc.disable()  # A collection stops every thread.
    try:
        from sisobus.hub.mcp import Endpoint

        return Endpoint(host)
    finally:
        gc.freeze()
        gc.enable()
        sys.setswitchinterval(usual)


def build(host: Host) -> ASGIApp:
    @cache
    def mcp_endpoint() -> "asyncio.Future[Endpoint]":
        return asyncio.ensure_future(asyncio.to_thread(_import_mcp, host))

    async def serve_mcp(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            credential = await authenticate(host, scope)
            caller = await host.bus.identify(credential)
            body = bytes(await read_body(receive))
            endpoint = await asyncio.shield(mcp_endpoint())
        except ClientDisconnect:
            return
        except Exception as error:  # noqa: BLE001 - `failure` logs a fault
            await response_to(wire.failure(error, scope["path"]))(scope, receive, send)
        else:
            await endpoint.serve(credential, caller.role, body, scope, receive, send)

    async def scrape(request: Request) -> Response:
        caller = await host.bus.identify(await authenticate(host, request.scope))
        if caller.role not in ("metrics", "read", "operator"):
            raise Denied("not_allowed", "Scraping needs a token from `sisobus token create NAME --scope metrics`.")
        return Response(await metrics.render(host.bus), media_type=metrics.CONTENT_TYPE)

    async def describe(request: Request) -> Response:
        await host.bus.identify(await authenticate(host, request.scope))
        return Response(await asyncio.to_thread(openapi.document), media_type="application/json")

    async def refuse(request: Request, error: Exception) -> Response:
        if not isinstance(error, SisobusError):
            error = Refused("unknown_route", "No such route. Commands are `POST /v1/NAME`; see docs/api.md.")
            error.status = 404
        return response_to(error)

    rest = Starlette(
        routes=[Route("/metrics", scrape), Route("/openapi.json", describe), *feed.routes(host), *site.routes(host)],
        exception_handlers={SisobusError: refuse, HTTPException: refuse},
    )

    rest.router.redirect_slashes = False  # It would name an absolute address, which is wrong behind a proxy.

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        # Commands go around Starlette's router and middleware, which would cost as much as a send itself.
        if scope["path"] in _ROUTES and scope["method"] == "POST":
            await _serve_command(host, scope, receive, send)
        elif scope["path"] in ("/mcp", "/mcp/stdio"):
            await serve_mcp(scope, receive, send)
        else:
            await rest(scope, receive, send)

    return app
