"""Commands as MCP tools, for agents whose sandbox refuses sockets. The SDK is large, so `api` imports this late."""

import asyncio
import logging
import os
import struct
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from inspect import cleandoc
from typing import Any

import msgspec
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import QueryParams
from starlette.types import Message, Receive, Scope, Send

from sisobus.domain import limits
from sisobus.domain.agents.roster import Credential
from sisobus.domain.browser.commands import Screenshot
from sisobus.domain.browser.decide import has_browser
from sisobus.domain.command import Caller, Command, Write
from sisobus.domain.errors import NotNow, Refused
from sisobus.domain.names import quoted, suggest
from sisobus.domain.tools import TOOLS, tools_for
from sisobus.hub import wire
from sisobus.hub.handlers.base import Host, execute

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

        def offered() -> list[str]:
            """A tool costs tokens in each of an agent's turns, so a team with no browser is spared those."""
            browses = self._has_browser(team if isinstance(credential, Caller) else credential.team)
            return [name for name in tools_for(role) if browses or not name.startswith("browse_")]

        async def list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
            return types.ListToolsResult(tools=[_describe(name) for name in offered()])

        async def call_tool(
            context: ServerRequestContext[Any], params: types.CallToolRequestParams
        ) -> types.CallToolResult:
            command = None
            try:
                command = _command(params, offered, team)
                return _result(await self._run(command, credential, context.request_id))
            except Exception as error:  # noqa: BLE001 - `failure` logs a fault
                return _result(_explain(error, params.name, command), is_error=True)

        unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        self._heed_cancellation(body, credential)
        # A server for each request binds its handlers to one caller, and ends them when that caller hangs up.
        # It answers with an event stream, whose pings keep a long wait from running into a client's read timeout.
        server = Server("sisobus", version=_VERSION, on_list_tools=list_tools, on_call_tool=call_tool)
        manager = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=limits.REQUEST_BYTES)
        async with manager.run():
            await manager.handle_request(scope, receive_again, send)

    def _has_browser(self, team: str | None) -> bool:
        writers = self._host.bus.writers.values()
        return any(has_browser(writer.projection.state) for writer in writers if team in (None, writer.team))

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


@cache
def _describe(name: str) -> types.Tool:
    command = TOOLS[name]
    _, definitions = msgspec.json.schema_components([command])
    schema = definitions.pop(command.__name__)
    del schema["properties"]["team"], schema["title"]
    schema.pop("description", None)
    return types.Tool(
        name=name,
        description=cleandoc(command.__doc__ or ""),
        input_schema=schema | ({"$defs": definitions} if definitions else {}),
        # Writes keep the cautious defaults: a client may skip its permission prompt on the strength of a hint.
        annotations=types.ToolAnnotations(read_only_hint=not issubclass(command, Write)),
    )


def _command(params: types.CallToolRequestParams, offered: Callable[[], list[str]], team: str | None) -> Command[Any]:
    # A tool of another role's is left for `execute` to refuse, which puts that on the record.
    if params.name not in TOOLS:
        names = offered()
        raise Refused(
            "unknown_tool",
            f"There is no tool {quoted(params.name)}.{suggest(params.name, names)} Yours are: {', '.join(names)}.",
        )
    arguments = params.arguments or {}
    if "team" in arguments:
        raise wire.invalid_request("a tool takes no `team`, which comes from the token or from `?team=` in the URL")
    command = wire.decode(TOOLS[params.name].route, wire.encode(arguments | {"team": team}))
    if isinstance(command, Write) and command.key is None:
        command.key = os.urandom(12).hex()
    return command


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
