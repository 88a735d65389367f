"""The console over HTTP. It runs declared commands as the operator, and has no rules of its own.

Every port of a host is sent its cookies, so the cookie alone only reads. An action also needs the login's proof,
which the browser keeps in storage that belongs to one port, and which no other site can put in a header.
"""

import asyncio
import secrets
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast
from urllib.parse import urlencode

from msgspec.structs import replace
from starlette.requests import ClientDisconnect
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from sisobus.console import actions, views
from sisobus.console.address import Address
from sisobus.domain.agents.commands import ShowScreen
from sisobus.domain.command import Caller, Command
from sisobus.domain.errors import Denied, SisobusError, Unauthenticated
from sisobus.domain.installation.logins import CONSOLE_LASTS
from sisobus.domain.text import printable
from sisobus.hub import feed, logins, wire
from sisobus.hub.bus import THE_OPERATOR
from sisobus.hub.handlers.base import execute
from sisobus.hub.requests import read_body, response_to
from sisobus.hub.visits import Visit

R = TypeVar("R")

_renderer = ThreadPoolExecutor(1, "console")
"""One, since each thread that computes takes turns with every send."""


def _page(template: str, at: Address, values: views.Values, compressed: bool) -> bytes:
    from sisobus.console.layout import page  # Jinja would slow every start.

    return page(template, at, values, compressed)


class ConsoleVisit(Visit):
    scope = "console"
    cookie_seconds = int(CONSOLE_LASTS.total_seconds())

    def place(self) -> str:
        query = urlencode([pair for pair in self.request.query_params.multi_items() if pair[0] != "code"])
        return f"./console?{query}".rstrip("?")

    async def log_in(self, shown: str | None) -> Response:
        proof, old = secrets.token_hex(20), await self.login("console")
        token = await logins.log_in(self.bus, "console", shown, proof)
        if old:
            await logins.log_out(self.bus, old)
        return self.back(token, f"#proof={proof}")  # A fragment is sent to no server.

    async def _reader(self) -> Caller:
        if not await self.login("console"):
            raise Unauthenticated("no_token", "")
        return THE_OPERATOR

    async def _actor(self) -> Caller:
        if not (login := await self.login("console")):
            raise Unauthenticated("no_token", "Your login has ended. Run `sisobus console`, then try again here.")
        if not logins.proves(self.request.headers.get("sisobus-proof", ""), login):
            raise Denied("no_proof", "This browser logged in at another address. Run `sisobus console` for this one.")
        return THE_OPERATOR

    async def submit(self) -> Response:
        if (route := self.request.query_params.get("run")) is None:
            return await super().submit()
        try:
            caller = await self._actor()
            command = actions.command_from(route, await read_body(self.request.receive))
            return Response(wire.encode(await execute(self.host, command, caller)), media_type="application/json")
        except ClientDisconnect:
            raise
        except Exception as error:  # noqa: BLE001 - `failure` logs a fault
            return response_to(wire.failure(error, f"the console's {route[:40]!r}"))

    async def read(self) -> Response:
        caller = await self._reader()
        if self.request.headers.get("accept") == "text/event-stream":
            return await feed.respond(self.host, self.request, self._reader)
        at, values = Address(), views.Values()

        async def ask(command: Command[R]) -> R:
            await asyncio.sleep(0)  # Sends have their turn between one command and the next.
            # By way of JSON, so that what came from the address is held to the command's own bounds.
            checked = wire.decode(command.route, wire.encode(replace(command, team=command.team or at.team)))
            return cast(R, await execute(self.host, checked, caller))

        try:
            at = Address.parse(self.request.query_params)
            if at.view == "screen":
                return PlainTextResponse(printable((await ask(ShowScreen(at.id))).text))
            return await self._show(await views.gather(ask, at, values), at, values)
        except Exception as error:  # noqa: BLE001 - `failure` logs a fault
            return await self._problem(wire.failure(error, "the console"), at, values)

    async def _problem(self, failure: SisobusError, at: Address, values: views.Values) -> Response:
        status = 404 if failure.code.startswith("unknown_") else failure.status
        if at.view == "screen":
            return PlainTextResponse(failure.message, status)
        template = "search" if at.view == "search" and status < 500 and (not at.team or values) else "problem"
        return await self._show(template, at, values | {"problem": failure.message, "found": None}, status)

    async def _show(self, template: str, at: Address, values: views.Values, status: int = 200) -> Response:
        compressed = "gzip" in self.request.headers.get("accept-encoding", "")
        body = await asyncio.get_running_loop().run_in_executor(_renderer, _page, template, at, values, compressed)
        return HTMLResponse(body, status, {"content-encoding": "gzip"} if compressed else {})
