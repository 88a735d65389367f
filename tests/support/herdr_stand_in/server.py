"""The stand-in's `herdr` program: `server.py FOLDER server` serves, and `server.py FOLDER` attaches.

It runs as a script, so that it need not import pytest to start.
"""

import asyncio
import inspect
import json
import os
import signal
import socket
import sys
from contextlib import closing, suppress
from pathlib import Path

from session import Refusal, Session

LINE_BYTES, LINE_SECONDS = 1 << 20, 5
API_SOCKET = os.environ["HERDR_SOCKET_PATH"]
UI_SOCKET = API_SOCKET.removesuffix(".sock") + "-client.sock"


def answer(session, text):
    """The request and its reply."""
    request = {"method": None, "unparsed": text}
    try:
        request = dict(json.loads(text))
        id, params = request["id"] + "", request["params"]
        method = getattr(session, "do_" + request["method"].replace(".", "_"))
        inspect.signature(method).bind(**params)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        return request, {"id": "", "error": {"code": "invalid_request", "message": repr(error)}}
    try:
        return request, {"id": id, "result": method(**params) or {"type": "ok"}}
    except Refusal as refusal:
        return request, {"id": id, "error": dict(zip(("code", "message"), refusal.args, strict=True))}


async def serve(folder):
    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    session = Session(folder / "session.json")
    loop.add_signal_handler(signal.SIGCHLD, session.reap)
    loop.add_signal_handler(signal.SIGTERM, stopped.set)

    async def one_request(reader, writer):
        # Too late, too long, cut short or not UTF-8: herdr closes without a word.
        silent = (TimeoutError, asyncio.LimitOverrunError, EOFError, UnicodeDecodeError, ConnectionError)
        with closing(writer), suppress(*silent, asyncio.CancelledError):
            line = await asyncio.wait_for(reader.readuntil(b"\n"), LINE_SECONDS)
            request, reply = answer(session, line.decode())
            with open(folder / "traffic.jsonl", "a") as traffic:
                traffic.write(json.dumps([request, reply]) + "\n")
            # herdr takes a half-close for a disconnect only during a wait. The contract forbids it everywhere.
            if not reader.at_eof():
                writer.write(json.dumps(reply).encode() + b"\n")
                await writer.drain()

    async def one_client(reader, writer):
        with closing(writer), suppress(ConnectionError, asyncio.CancelledError):
            await reader.read()

    servers = {
        UI_SOCKET: await asyncio.start_unix_server(one_client, UI_SOCKET),
        API_SOCKET: await asyncio.start_unix_server(one_request, API_SOCKET, limit=LINE_BYTES),
    }
    for path in servers:
        os.chmod(path, 0o600)
    await stopped.wait()
    for path, server in servers.items():
        server.close()
        Path(path).unlink(missing_ok=True)
    session.stop()


def attach():
    with socket.socket(socket.AF_UNIX) as stream:
        stream.connect(UI_SOCKET)
        stream.recv(1)


if __name__ == "__main__":
    asyncio.run(serve(Path(sys.argv[1]))) if sys.argv[2:] == ["server"] else attach()
