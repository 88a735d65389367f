"""Commands as MCP tools, for agents whose sandbox refuses sockets. The SDK is large, so `api` imports this late."""

import asyncio
import logging
import struct
from base64 import b64encode
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import msgspec
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared import inbound
from starlette.datastructures import QueryParams
from starlette.types import Message, Receive, Scope, Send

from sisobus.domain import limits
from sisobus.domain.agents.roster import Credential
from sisobus.domain.browser.commands import Screenshot
from sisobus.domain.command import THE_TOP, Caller, Command, Write
from sisobus.domain.errors import NotNow
from sisobus.domain.tools import roles_of, tools_for
from sisobus.hub import wire
from sisobus.hub.handlers.base import Host, execute
from sisobus.hub.mcp_tools import command_for, describe

logging.getLogger("mcp").setLevel(logging.WARNING)  # It would write three lines for each request.

_VERSION = version("sisobus")

IMAGE_BYTES, IMAGE_PIXELS = 3_500_000, 8000
"""A model's API refuses a larger picture, and then every later turn of the conversation that holds it."""


class _Cancelled(msgspec.Struct, rename="camel"):
    request_id: int | str


class _Notification(msgspec.Struct):
    method: str
    params: _Cancelled


class Endpoint:
    """Keeps nothing between requests but the waits in progress, so a client need not notice a restart."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._waits: dict[asyncio.Task[Any], tuple[Credential, int | str | None]] = {}

    async def serve(
        self, credential: Credential, role: str, body: bytes, scope: Scope, receive: Receive, send: Send
    ) -> None:
        team = QueryParams(scope["query_string"]).get("team")

        own = None if isinstance(credential, Caller) else credential.team
        roles = roles_of(role, own)

        def offered() -> dict[str, list[str]]:
            writers = self._host.bus.writers.values()
            return tools_for(roles, [one.projection.state for one in writers if (own or team) in (None, one.team)])

        async def list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
            across = own is None or not THE_TOP.isdisjoint(roles)
            return types.ListToolsResult(
                tools=[describe(tool, tuple(names), across) for tool, names in offered().items()]
            )

        async def call_tool(
            context: ServerRequestContext[Any], params: types.CallToolRequestParams
        ) -> types.CallToolResult:
            command = None
            try:
                command = command_for(params.name, params.arguments or {}, offered, team)
                return _result(await self._run(command, credential, context.request_id))
            except Exception as error:  # noqa: BLE001 - `failure` logs a fault
                return _result(_explain(error, params.name, command), is_error=True)

        unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        self._heed_cancellation(body, credential)
        if scope["path"].endswith("/stdio"):
            scope = {**scope, "headers": [*scope["headers"], *_headers_for(body)]}
        # A server for each request binds its handlers to one caller, and ends them when that caller hangs up.
        # It answers with an event stream, whose pings keep a long wait from running into a client's read timeout.
        server = Server("sisobus", version=_VERSION, on_list_tools=list_tools, on_call_tool=call_tool)
        manager = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=limits.REQUEST_BYTES)
        async with manager.run():
            await manager.handle_request(scope, receive_again, send)

    async def _run(self, command: Command[Any], credential: Credential, request: int | str | None) -> Any:
        """As over HTTP, a wait ends with its caller, and any other command runs to its end."""
        work = asyncio.create_task(execute(self._host, command, credential))
        if not command.patience():
            return await asyncio.shield(work)
        self._waits[work] = (credential, request)
        try:
            await asyncio.wait([work])
        finally:
            work.cancel()
            del self._waits[work]
        if work.cancelled():
            raise NotNow("cancelled", "The wait was cancelled by its caller. Call the tool again to go on waiting.")
        return work.result()

    def _heed_cancellation(self, body: bytes, credential: Credential) -> None:
        """Before protocol 2026-07-28 a client cancels by a second request, which the SDK drops when stateless."""
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            notification = msgspec.json.decode(body, type=_Notification)
            if notification.method == "notifications/cancelled":
                for work, owner in self._waits.items():
                    if owner == (credential, notification.params.request_id):
                        work.cancel()


def _headers_for(body: bytes) -> list[tuple[bytes, bytes]]:
    """What an HTTP client of the protocol would have said. This spares each stdio bridge the SDK."""
    headers = {"accept": "application/json, text/event-stream"}
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError, LookupError, TypeError, AttributeError):
        message = msgspec.json.decode(body)
        headers[inbound.MCP_PROTOCOL_VERSION_HEADER] = str(message["params"]["_meta"][types.PROTOCOL_VERSION_META_KEY])
        headers[inbound.MCP_METHOD_HEADER] = str(message["method"])
        headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(message["params"]["name"])
    return [(name.encode(), value.encode()) for name, value in headers.items()]


def _explain(error: Exception, tool: str, command: Command[Any] | None) -> dict[str, dict[str, str]]:
    answer = wire.failure(error, f"the tool {tool}").as_json()
    if isinstance(error, NotNow) and isinstance(command, Write) and command.key:
        answer["error"]["key"] = command.key  # The write may be stored, and only this key repeats it safely.
    return answer


def _picture(png: bytes) -> types.ContentBlock:
    if len(png) > IMAGE_BYTES or max(struct.unpack_from(">II", png, 16)) > IMAGE_PIXELS:
        return types.TextContent(text="The picture is kept, but is too large to show here.")
    return types.ImageContent(data=b64encode(png).decode(), mime_type="image/png")


def _result(value: object, is_error: bool = False) -> types.CallToolResult:
    if isinstance(value, Screenshot) and value.png:
        result = _result(msgspec.structs.replace(value, png=b""))
        result.content.append(_picture(value.png))
        return result
    return types.CallToolResult(content=[types.TextContent(text=wire.encode(value).decode())], is_error=is_error)
