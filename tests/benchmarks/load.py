"""The load generator for every HTTP contender. Requests are built and answers judged off the clock."""

import asyncio
import time

import uvloop
from httptools import HttpResponseParser

from tests.benchmarks.work import expect


def post(target, body=b"", token=None):
    head = f"POST {target} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    head += f"Authorization: Bearer {token}\r\n" if token else ""
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def drive(address, requests, clients):
    """Send them all to a socket path or a loopback port. Returns the rate and the bodies of the answers."""
    seconds, answers = uvloop.run(_drive(address, iter(requests), clients))
    expect("failed requests", [answer for answer in answers if answer[0] != 200], [])
    expect("answers", len(answers), len(requests))
    return len(requests) / seconds, [body for _, body in answers]


async def _drive(address, requests, clients):
    loop, answers = asyncio.get_running_loop(), []
    connections = [_Connection(requests, answers) for _ in range(clients)]
    for connection in connections:
        if isinstance(address, str):
            await loop.create_unix_connection(lambda made=connection: made, address)
        else:
            await loop.create_connection(lambda made=connection: made, "127.0.0.1", address)
    began = time.perf_counter()
    for connection in connections:
        connection.send_next()
    await asyncio.wait_for(asyncio.gather(*(connection.closed for connection in connections)), 120)
    return time.perf_counter() - began, answers


class _Connection(asyncio.Protocol):
    """Kept alive, with one request in flight at a time."""

    def __init__(self, requests, answers):
        self._requests, self._answers, self._body = requests, answers, b""
        self._parser = HttpResponseParser(self)
        self.closed = asyncio.get_running_loop().create_future()

    def connection_made(self, transport):
        self._transport = transport

    def connection_lost(self, error):
        if not self.closed.done():
            self.closed.set_result(None)

    def send_next(self):
        if request := next(self._requests, None):
            self._transport.write(request)
        else:
            self._transport.close()

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_body(self, chunk):
        self._body += chunk

    def on_message_complete(self):
        self._answers.append((self._parser.get_status_code(), self._body))
        self._body = b""
        self.send_next()
