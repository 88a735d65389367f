"""cli-agent-orchestrator. In `send` its recipient is busy, so that it only stores: to an idle one it also pastes."""

import json
import shlex
import socket
import sqlite3
import subprocess
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode

import psutil

from tests.benchmarks import load, work
from tests.benchmarks.pane import Pane
from tests.benchmarks.work import TEXT, expect
from tests.support.waiting import until

BUSY_STAND_IN = r"""#!/bin/sh
printf '\342\235\257 '
read -r task
echo working
exec cat >/dev/null
"""
"""It shows the prompt that `mock_cli` looks for, and never finishes its first task."""


def _call(port, method, path, **query):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, f"{path}?{urlencode(query)}")
        answer = connection.getresponse()
        body = answer.read()
    expect(f"{path} answered {body[:200]}", answer.status // 100, 2)
    return json.loads(body)


@contextmanager
def _server(place, script):
    def listening():
        if server.poll() is not None:
            raise RuntimeError(f"cao-server exited: {log.read_text()[-300:]}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    stand_in, log = place.folder / "mock_cli", place.folder / "server.log"
    stand_in.write_text(script)
    stand_in.chmod(0o700)
    # A pane runs a login shell, which sets PATH anew.
    (place.home / ".profile").write_text(f"PATH='{place.folder}':$PATH\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = place.env | {"CAO_HOME_DIR": str(place.folder / "cao"), "CAO_API_PORT": str(port), "SHELL": "/bin/sh"}
    with ExitStack() as stack:
        stack.callback(subprocess.run, ["tmux", "kill-server"], env=env, capture_output=True)
        output = stack.enter_context(log.open("w"))
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        server = stack.enter_context(subprocess.Popen([place.peers / "cao-server"], env=env, cwd=place.home, **streams))
        stack.callback(server.kill)
        until(listening, 60)
        yield port, server.pid


@contextmanager
def send(place, clients, messages):
    def measure(messages=messages):
        # Each send looks through the recipient's backlog, so a round starts with none, as ours does.
        database.execute("DELETE FROM inbox")
        rate, answers = load.drive(port, [request] * messages, clients)
        expect("distinct ids", len({json.loads(answer)["message_id"] for answer in answers}), messages)
        stored = database.execute("SELECT count(*) FROM inbox WHERE message = ? AND status = 'pending'", [TEXT])
        expect("messages stored and not pasted", stored.fetchall(), [(messages,)])
        return rate

    with _server(place, BUSY_STAND_IN) as (port, _):
        made = _call(port, "POST", "/sessions", provider="mock_cli", agent_profile="developer")
        terminal = f"/terminals/{made['id']}"
        _call(port, "POST", f"{terminal}/input", message="Start.")
        until(lambda: _call(port, "GET", terminal)["status"] == "processing", what=lambda: "the stand-in is busy")
        request = load.post(f"{terminal}/inbox/messages?{urlencode({'sender_id': made['id'], 'message': TEXT})}")
        path = place.folder / "cao" / "db" / "cli-agent-orchestrator.db"
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            measure(50)
            yield measure


@contextmanager
def to_pane(place, burst):
    def send(text):
        _call(port, "POST", f"/terminals/{made['id']}/inbox/messages", sender_id=made["id"], message=text)

    pane = Pane(place)
    with _server(place, f"#!/bin/sh\nexec {shlex.join(pane.command)}\n") as (port, _):
        made = _call(port, "POST", "/sessions", provider="mock_cli", agent_profile="developer")
        yield pane.measure(send, burst)


@contextmanager
def memory(place):
    """Each of its agents runs an MCP server of its own."""
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
    opening = [
        {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello},
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        work.LIST_TOOLS,
    ]
    with _server(place, BUSY_STAND_IN) as (port, pid), ExitStack() as stack:
        env, pids = place.env | {"CAO_HOME_DIR": str(place.folder / "cao"), "CAO_API_PORT": str(port)}, [pid]
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        for _ in range(work.MCP_AGENTS):
            server = stack.enter_context(subprocess.Popen([place.peers / "cao-mcp-server"], env=env, **streams))
            stack.callback(server.kill)
            for message in opening:
                server.stdin.write(json.dumps(message).encode() + b"\n")
                server.stdin.flush()
                answer = server.stdout.readline() if "id" in message else b""
            expect("it is offered tools", b'"send_message"' in answer, True)
            pids.append(server.pid)
        yield lambda: work.megabytes(map(psutil.Process, pids))
