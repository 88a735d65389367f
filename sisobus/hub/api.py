"""The HTTP API: `POST /v1/ROUTE` for each declared command, with the command as JSON, and `GET /metrics`."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from sisobus.domain import limits
from sisobus.domain.agents.roster import Credential, bad_token
from sisobus.domain.catalogue import COMMANDS
from sisobus.domain.command import Command
from sisobus.domain.errors import Denied, Refused, SisobusError
from sisobus.hub import metrics
from sisobus.hub.handlers import agents, effects, history, installation, messages  # noqa: F401
from sisobus.hub.handlers.base import Host, execute

logger = logging.getLogger(__name__)

_DECODERS: dict[str, msgspec.json.Decoder[Command[Any]]] = {
    f"/v1/{route}": msgspec.json.Decoder(command) for route, command in COMMANDS.items()
}
_encode = msgspec.json.Encoder().encode


async def _authenticate(host: Host, scope: Scope) -> Credential:
    token = None
    for name, value in scope["headers"]:
        if name == b"authorization":
            scheme, _, token = value.decode("latin-1").partition(" ")
            if scheme.lower() != "bearer":
                raise bad_token()
    return await host.bus.authenticate(token, scope["state"].get("peer"))


async def _read_command(scope: Scope, receive: Receive) -> Command[Any]:
    body, more = bytearray(), True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message["body"]
        more = message["more_body"]
        if len(body) > limits.REQUEST_BYTES:
            raise limits.request_too_large()
    try:
        return _DECODERS[scope["path"]].decode(body or b"{}")
    except msgspec.DecodeError as error:
        raise Refused("invalid_request", f"The request is not valid: {str(error)[:300]}. Correct it.") from error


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
        credential = await _authenticate(host, scope)
        command = await _read_command(scope, receive)
        work = execute(host, command, credential)
        status, body = 200, _encode(await (_unless_abandoned(work, receive) if command.patience() else work))
    except ClientDisconnect:
        return
    except SisobusError as error:
        status, body = error.status, _encode(error.as_json())
    except Exception as error:
        logger.exception("A fault in %s", scope["path"])
        fault = SisobusError("internal_error", f"sisobus failed with {error!r}. The hub's log has the details.")
        status, body = fault.status, _encode(fault.as_json())
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def build(host: Host) -> ASGIApp:
    async def scrape(request: Request) -> Response:
        caller = await host.bus.identify(await _authenticate(host, request.scope))
        if caller.role not in ("metrics", "read", "operator"):
            raise Denied("not_allowed", "Scraping needs a token from `sisobus token create NAME --scope metrics`.")
        return Response(await metrics.render(host.bus), media_type=metrics.CONTENT_TYPE)

    async def refuse(request: Request, error: Exception) -> Response:
        if not isinstance(error, SisobusError):
            error = Refused("unknown_route", "No such route. Commands are `POST /v1/NAME`; see docs/api.md.")
            error.status = 404
        return Response(_encode(error.as_json()), error.status, media_type="application/json")

    site = Starlette(
        routes=[Route("/metrics", scrape)], exception_handlers={SisobusError: refuse, HTTPException: refuse}
    )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        # Commands go around Starlette's router and middleware, which would cost as much as a send itself.
        if scope["path"] in _DECODERS and scope["method"] == "POST":
            await _serve_command(host, scope, receive, send)
        else:
            await site(scope, receive, send)

    return app
