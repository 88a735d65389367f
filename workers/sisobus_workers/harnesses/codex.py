"""Codex. Mail goes through its queue, which it reads every 10 s, and it reaches the bus by MCP."""

import json
import os
import re
import subprocess
import threading
import time
from contextlib import closing, suppress
from datetime import datetime
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
import psutil
from msgspec import Struct

from sisobus.domain import limits
from sisobus.domain.agents.state import Conversation
from sisobus_workers.harnesses import dialogs, transcripts
from sisobus_workers.harnesses.base import SETTLE_SECONDS, Harness, Plan, Row, Sight
from sisobus_workers.harnesses.screens import find_box
from sisobus_workers.seat import Seat

QUEUE_SECONDS = 5

_PROMPT = "\u203a"


class _Item(Struct):
    type: str = ""
    content: Any = None


class _Error(Struct):
    message: str = ""


class _Payload(Struct):
    type: str = ""
    item: _Item | None = None
    error: _Error | None = None
    thread_source: str | None = None


class _Line(Struct):
    timestamp: datetime
    type: str
    payload: _Payload


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{name}={_toml(inner)}" for name, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _is_a_subagents(transcript: str) -> bool:
    with suppress(OSError, msgspec.DecodeError), open(transcript, "rb") as file:
        return msgspec.json.decode(file.readline(), type=_Line).payload.thread_source == "subagent"
    return False


def _thread(seat: Seat) -> tuple[psutil.Process, Conversation] | None:
    """Codex holds a lock file open for each of its threads. After `/new`, the newest is the one on the screen."""
    for process in seat.processes[:8]:
        with suppress(psutil.Error, OSError):
            paths = [file.path for file in process.open_files()]
            locks = [path for path in paths if re.search(r"/thread-writer-locks/[0-9a-f-]{36}\.lock$", path)]
            for id in (Path(lock).stem for lock in sorted(locks, key=os.path.getmtime, reverse=True)):
                transcript = next((path for path in paths if path.endswith(f"-{id}.jsonl")), None)
                if not (transcript and _is_a_subagents(transcript)):
                    return process, Conversation(id, transcript)
    return None


class Codex(Harness):
    dialogs = (
        dialogs.trust("Folder access", "Trust and continue"),
        dialogs.for_a_person("enter confirm", "codex"),
    )
    receipt_seconds = 25

    def command(self, plan: Plan) -> list[str]:
        launch = plan.launch
        approved = [tool for tool in plan.tools if launch.unattended or tool in plan.harmless]
        settings: dict[str, object] = {
            "developer_instructions": plan.instructions,
            "check_for_update_on_startup": False,
            "features.instant_interrupt": False,  # Or urgent mail would abort the request that is in flight.
            "mcp_servers.sisobus": {
                "url": plan.mcp_url,
                "bearer_token_env_var": "SISOBUS_TOKEN",
                "tool_timeout_sec": limits.WAIT_SECONDS,
                "tools": {tool: {"approval_mode": "approve"} for tool in approved},
            },
        }
        if launch.unattended:
            settings["approval_policy"] = "never"
        if pool := launch.pool:
            key = {"env_key": pool.key_variable} if pool.key_variable else {}
            provider = {"name": pool.name, "base_url": pool.url, "wire_api": "responses", **key}
            settings |= {"model_provider": "sisobus", "model_providers.sisobus": provider}
        return [
            *("codex", *(("resume", plan.resumes.session) if plan.resumes else ())),
            "--no-daemon",  # With its shared daemon, a turn would go on after its pane is closed.
            *(("--model", launch.model) if launch.model else ()),
            *[word for name, value in settings.items() for word in ("-c", f"{name}={_toml(value)}")],
            *[word for word in launch.args if word != "--no-daemon"],
        ]

    def prepare(self, mcp_url: str, token: str) -> None:
        """The hub loads its MCP server on first use. Codex would not wait that long, and begin with no tools."""
        address = urlsplit(mcp_url)
        with closing(HTTPConnection(address.netloc, timeout=10)) as hub:
            hub.request("POST", address.path, b"{}", {"Authorization": f"Bearer {token}"})
            hub.getresponse()

    def is_ready(self, seat: Seat) -> bool:
        # It paints a box before its trust dialog, but that one has no model and folder in its footer.
        box = find_box(seat.screen(styled=True), _PROMPT)
        return box is not None and len(box.footer) > 1 and (_thread(seat) is not None or time.time() - seat.started > 5)

    def see(self, seat: Seat) -> Sight:
        if not (found := _thread(seat)):
            return self.see_the_screen(seat, busy="esc to interrupt")
        conversation = found[1]
        ending = transcripts.ending(conversation.transcript, self.read_row)
        kind = ending.row.kind
        sight = Sight("busy", conversation, f"{conversation.session} {ending.offset}", ending.written_at)
        if kind in ("heard", "working") and ending.row.at < max(seat.started, found[0].create_time()):
            kind = "interrupted"  # An earlier life died in that turn, so it has no end in the transcript.
        # Its queue exists only once there is a transcript, and is paused after an interruption.
        sight.channel = conversation.session if conversation.transcript and kind != "interrupted" else None
        if time.time() - sight.since < SETTLE_SECONDS:
            return sight
        if self.box(seat) is None:
            sight.state, sight.marker = "blocked", str(ending.written_at)
            sight.detail = "its input box is not on the screen"
        elif kind == "failed":
            sight.state, sight.detail = "failed", ending.row.text
        elif kind in ("ended", "interrupted"):
            sight.state = "idle"
        return sight

    def box(self, seat: Seat) -> str | None:
        box = find_box(seat.screen(styled=True), _PROMPT)
        return box.text if box else None

    def read_row(self, line: bytes) -> Row | None:
        row = msgspec.json.decode(line, type=_Line)
        event = row.payload
        match event.type if row.type == "event_msg" else "":
            case "task_started":
                return Row("working", at=row.timestamp.timestamp())
            case "item_completed" if event.item and event.item.type == "UserMessage":
                return Row("heard", transcripts.text_of(event.item.content), row.timestamp.timestamp())
            case "task_complete":
                return Row("failed", event.error.message) if event.error else Row("ended")
            case "turn_aborted":
                return Row("interrupted")
        return None

    def own_channel(self, sight: Sight, urgent: bool) -> str | None:
        # The queue waits for the end of the turn. Only what is typed joins a tool's result.
        return "queue" if sight.channel and not (urgent and sight.state == "busy") else None

    def hand_over(self, seat: Seat, sight: Sight, text: str, urgent: bool) -> None:
        """What `codex queue` does, but with the text on a pipe: a command line is short, and anyone can read it."""
        if not (found := _thread(seat)):
            raise ConnectionError("Codex has closed its thread.")
        process = found[0]
        hello = {"clientInfo": {"name": "sisobus", "version": "1"}, "capabilities": {"experimentalApi": True}}
        mail = {"threadId": sight.channel, "input": [{"type": "text", "text": text}]}
        requests = [
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "initialized"},
            {"id": 2, "method": "thread/queue/add", "params": mail | {"clientUserMessageId": os.urandom(16).hex()}},
        ]
        answer = _ask_app_server(process, b"".join(msgspec.json.encode(request) + b"\n" for request in requests), 2)
        if "result" not in answer:
            raise ConnectionError(f"Codex's queue refused the mail: {answer.get('error', 'it gave no answer')}")


def _ask_app_server(like: psutil.Process, requests: bytes, id: int) -> dict[str, Any]:
    """The server is the pane's own Codex, with its environment, so it finds the same queue."""
    other = like.uids().real != os.getuid()
    with subprocess.Popen(
        [like.exe(), "app-server"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=like.cwd(),
        env=like.environ(),
        user=like.uids().real if other else None,
        group=like.gids().real if other else None,
        extra_groups=[] if other else None,
    ) as server:
        assert server.stdin and server.stdout
        (timer := threading.Timer(QUEUE_SECONDS, server.kill)).start()
        try:
            server.stdin.write(requests)
            server.stdin.flush()
            answers = (msgspec.json.decode(line, type=dict[str, Any]) for line in server.stdout)
            return next((answer for answer in answers if answer.get("id") == id), {})
        finally:
            timer.cancel()
            server.kill()
