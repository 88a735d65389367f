"""One kept-alive HTTP connection. `http.client` would add a third to a CLI send, in imports alone."""

import select
import socket
from typing import TYPE_CHECKING

from httptools import HttpParserError, HttpResponseParser
from msgspec import Struct

if TYPE_CHECKING:
    from ssl import SSLContext

READ_BYTES = 1 << 16
LOOPBACK = ("127.0.0.1", "localhost", "::1")
UNIX_HOST = "sisobus"
"""The Host header by which the hub tells a local program from a proxy on its Unix socket."""


class Line(Struct):
    """A socket that leads to a hub, and how to speak over it."""

    socket: socket.socket
    host: str = UNIX_HOST
    prefix: str = ""
    tls: "SSLContext | None" = None
    """Whoever uses the line shakes hands, since asyncio cannot take over a socket that already has."""
    server_name: str | None = None


class Exchange:
    """Requests and their answers as bytes, for a connection of either kind."""

    def __init__(self, line: Line, token: str | None) -> None:
        self._prefix = line.prefix.encode()
        self._headers = f"Host: {line.host}\r\nContent-Type: application/json\r\n".encode()
        if token is not None:
            self._headers += f"Authorization: Bearer {token}\r\n".encode()
        self._parser = HttpResponseParser(self)
        self._chunks: list[bytes] = []
        self._complete = False

    def request(self, path: str, body: bytes) -> bytes:
        self._chunks, self._complete = [], False
        head = b"POST %b%b HTTP/1.1\r\n%bContent-Length: %d\r\n\r\n"
        return head % (self._prefix, path.encode(), self._headers, len(body)) + body

    def feed(self, received: bytes) -> tuple[int, bytes] | None:
        """The status and body, once the answer is whole."""
        if not received:
            raise ConnectionResetError("it closed the connection")
        try:
            self._parser.feed_data(received)
        except HttpParserError as error:
            raise ConnectionError("its answer is not HTTP") from error
        return (self._parser.get_status_code(), b"".join(self._chunks)) if self._complete else None

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        self._complete = True


class Connection:
    def __init__(self, line: Line, token: str | None) -> None:
        self._socket = line.tls.wrap_socket(line.socket, server_hostname=line.server_name) if line.tls else line.socket
        self._exchange = Exchange(line, token)

    def is_usable(self) -> bool:
        """A hub says nothing unasked, so whatever there is to read is its farewell."""
        waiting = select.poll()
        waiting.register(self._socket, select.POLLIN)
        return not waiting.poll(0)

    def post(self, path: str, body: bytes, seconds: float) -> tuple[int, bytes]:
        self._socket.settimeout(seconds)
        self._socket.sendall(self._exchange.request(path, body))
        while not (answer := self._exchange.feed(self._socket.recv(READ_BYTES))):
            pass
        return answer

    def close(self) -> None:
        self._socket.close()


def connect_unix(path: str, seconds: float) -> socket.socket:
    connected = socket.socket(socket.AF_UNIX)
    try:
        connected.settimeout(seconds)
        connected.connect(path)
    except OSError:
        connected.close()
        raise
    return connected


def is_listening(path: str) -> bool:
    try:
        connect_unix(path, 5).close()
    except (FileNotFoundError, ConnectionRefusedError):
        return False
    except OSError:
        pass  # It listens but is slow to accept.
    return True
