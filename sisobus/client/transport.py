"""One kept-alive HTTP connection. `http.client` would add a third to a CLI send, in imports alone."""

import socket

from httptools import HttpParserError, HttpResponseParser


class Connection:
    def __init__(self, connected: socket.socket, host: str, token: str | None) -> None:
        self._socket = connected
        self._headers = f"Host: {host}\r\nContent-Type: application/json\r\n".encode()
        if token is not None:
            self._headers += f"Authorization: Bearer {token}\r\n".encode()
        self._parser = HttpResponseParser(self)
        self._chunks: list[bytes] = []
        self._complete = False

    def post(self, route: str, body: bytes, seconds: float) -> tuple[int, bytes]:
        head = b"POST /v1/%b HTTP/1.1\r\n%bContent-Length: %d\r\n\r\n" % (
            route.encode(),
            self._headers,
            len(body),
        )
        self._chunks, self._complete = [], False
        self._socket.settimeout(seconds)
        self._socket.sendall(head + body)
        while not self._complete:
            received = self._socket.recv(1 << 16)
            if not received:
                raise ConnectionResetError("it closed the connection")
            try:
                self._parser.feed_data(received)
            except HttpParserError as error:
                raise ConnectionError("its answer is not HTTP") from error
        return self._parser.get_status_code(), b"".join(self._chunks)

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        self._complete = True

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
