"""Requests to a herdr server: one JSON line each way, on a connection of its own."""

import socket
import time
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from sisobus_workers.panes.host import HostRefused, PaneError

CALL_SECONDS = 2
BYTES_A_SECOND = 128 * 1024
"""herdr reads a request one byte at a time, so a long one is given longer."""
OLDEST_PROTOCOL = 20

T = TypeVar("T")


class Gone(PaneError):
    """There is no such pane, tab or workspace, or no server. Nothing was done."""


class _Error(Struct):
    code: str
    message: str = ""


class _Reply(Struct):
    result: Raw = Raw(b"null")
    error: _Error | None = None


class _Pong(Struct):
    version: str
    protocol: int


class Done(Struct):
    """A result of which we need nothing."""


class Connection:
    def __init__(self, path: str) -> None:
        self.path = path
        self._checked = False

    def call(self, method: str, result: type[T], **params: object) -> T:
        if not self._checked:
            # The server checks no version itself, and ignores what it does not understand.
            pong = self._request("ping", _Pong, {})
            if pong.protocol < OLDEST_PROTOCOL:
                raise HostRefused(
                    f"herdr {pong.version} speaks protocol {pong.protocol}, and sisobus needs {OLDEST_PROTOCOL} or "
                    "later. Run `herdr update`, then restart its server."
                )
            self._checked = True
        return self._request(method, result, params)

    def _request(self, method: str, result: type[T], params: dict[str, object]) -> T:
        line = self._exchange(method, msgspec.json.encode({"id": "sisobus", "method": method, "params": params}))
        try:
            reply = msgspec.json.decode(line, type=_Reply)
            if reply.error is None:
                return msgspec.json.decode(reply.result, type=result)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise PaneError(
                f"Could not read the answer to {method}: {error}. Check that {self.path} is herdr's API socket."
            ) from error
        if reply.error.code in ("pane_not_found", "tab_not_found", "workspace_not_found"):
            raise Gone(f"herdr says: {reply.error.message}. It was closed; start the agent again.")
        failure = PaneError if reply.error.code in ("timeout", "server_unavailable", "internal_error") else HostRefused
        raise failure(f"herdr failed {method}: {reply.error.message} ({reply.error.code}). See herdr's server log.")

    def _exchange(self, method: str, request: bytes) -> bytes:
        seconds = CALL_SECONDS + len(request) / BYTES_A_SECOND
        deadline, request, reply = time.monotonic() + seconds, request + b"\n", bytearray()
        try:
            with socket.socket(socket.AF_UNIX) as stream:
                stream.settimeout(seconds)
                # Nothing comes between these two: a server that finds no request yet sleeps for 100 ms.
                stream.connect(self.path)
                stream.sendall(request)
                while not reply.endswith(b"\n"):
                    stream.settimeout(max(deadline - time.monotonic(), 0.001))
                    if not (received := stream.recv(1 << 16)):
                        raise ConnectionResetError("it closed the connection")
                    reply += received
        except (FileNotFoundError, ConnectionRefusedError) as error:
            self._checked = False
            raise Gone(f"No herdr server listens at {self.path}. Start that herdr session, or use tmux.") from error
        except OSError as error:
            raise PaneError(
                f"herdr at {self.path} did not answer {method}: {error}. Check it with `herdr status`."
            ) from error
        return bytes(reply)
