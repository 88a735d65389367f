"""The stdio bridge: it only carries each line to the hub's MCP server, and the answer back."""

import sys
import threading
from contextlib import suppress
from urllib.parse import urlencode

import click
import msgspec

from sisobus.cli.common import Command, session
from sisobus.client.session import Session
from sisobus.domain import limits
from sisobus.domain.errors import SisobusError

_INTERNAL_ERROR = -32603
_CANCEL_SECONDS = 0.5


class _Request(msgspec.Struct):
    id: int | str | None = None


class _Bridge:
    def __init__(self, hub: Session) -> None:
        self._hub, self._printing = hub, threading.Lock()
        self._path = "/mcp/stdio" + (f"?{urlencode({'team': hub.team})}" if hub.team else "")
        self._open: dict[threading.Thread, int | str] = {}

    def take(self, line: bytes) -> None:
        id = None
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            id = msgspec.json.decode(line, type=_Request).id
        if id is None:
            return self._carry(line, id)
        # A wait must not hold up the next request, which may be the one that cancels it.
        self._open = {thread: known for thread, known in self._open.items() if thread.is_alive()}
        self._open[thread := threading.Thread(target=self._carry, args=(line, id), daemon=True)] = id
        return thread.start()

    def finish(self) -> None:
        """A client that has gone must not go on to take mail. Any command but a wait runs to its end."""
        for thread, id in self._open.items():
            cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}
            thread.join(_CANCEL_SECONDS)
            while thread.is_alive():
                self._carry(msgspec.json.encode(cancel), None)
                thread.join(_CANCEL_SECONDS)

    def _carry(self, line: bytes, id: int | str | None) -> None:
        try:
            answers = self._ask(line)
        except (SisobusError, OSError) as error:
            lost = f"The hub did not answer: {error}. A write may or may not be stored, so look before you repeat it."
            failure = {"code": _INTERNAL_ERROR, "message": lost if isinstance(error, OSError) else str(error)}
            answers = [] if id is None else [msgspec.json.encode({"jsonrpc": "2.0", "id": id, "error": failure})]
        with self._printing, suppress(BrokenPipeError):
            sys.stdout.buffer.write(b"".join(answer + b"\n" for answer in answers))
            sys.stdout.buffer.flush()

    def _ask(self, line: bytes) -> list[bytes]:
        if len(line) > limits.REQUEST_BYTES:
            raise limits.request_too_large()
        _, body = self._hub.post(self._path, line, limits.WAIT_SECONDS)
        if not body.startswith(b"{"):
            return [row[5:].strip() for row in body.splitlines() if row.startswith(b"data:")]
        if "jsonrpc" not in (answer := msgspec.json.decode(body)):
            raise SisobusError(answer["error"]["code"], answer["error"]["message"])
        return [body]


@click.command(cls=Command)
def mcp() -> None:
    """Serve MCP on standard input and output, for a client that cannot use the hub's /mcp."""
    bridge = _Bridge(session())
    for line in sys.stdin.buffer:
        if line.strip():
            bridge.take(line)
    bridge.finish()
