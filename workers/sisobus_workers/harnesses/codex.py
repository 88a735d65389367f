"""Codex. Mail goes through its queue, which it reads every 10 s, and it reaches the bus by MCP."""

import json
import os
import re
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
import psutil
from msgspec import Struct

from sisobus.domain import limits
from sisobus.domain.agents.state import Conversation
from sisobus.transcripts.reader import text_of
from sisobus_workers.following import trail
from sisobus_workers.harnesses import codex_queue, dialogs, transcripts
from sisobus_workers.harnesses.base import SETTLE_SECONDS, Harness, Plan, Row, Sight
from sisobus_workers.harnesses.screens import Box, find_box
from sisobus_workers.seat import Seat

CHANGED_SECONDS = 30
"""A Codex that has a box by now, but holds no thread's lock, is another version. On a busy machine, the box that
comes before the trust dialog stays for seconds."""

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
    last_agent_message: str | None = None
    call_id: str | None = None
    name: str | None = None


class _Line(Struct):
    timestamp: datetime
    type: str
    payload: _Payload


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{name}={_toml(inner)}" for name, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


class _Threads(Struct):
    process: psutil.Process
    newest_first: list[Conversation]


def _threads(seat: Seat) -> _Threads | None:
    """Codex holds a lock file open for each of its threads, which go on working when they are off the screen."""
    for process in seat.processes[:8]:
        with suppress(psutil.Error, OSError):
            paths = [file.path for file in process.open_files()]
            locks = [path for path in paths if re.search(r"/thread-writer-locks/[0-9a-f-]{36}\.lock$", path)]
            if ids := [Path(lock).stem for lock in sorted(locks, key=os.path.getmtime, reverse=True)]:
                # After a prompt is edited, the thread goes on in a later file, whose name has one more id.
                files = {id: [path for path in paths if re.search(rf"-{id}(_[\w-]+)?\.jsonl$", path)] for id in ids}
                found = [Conversation(id, max(own, default=None)) for id, own in files.items()]
                return _Threads(process, found)
    return None


def _is_the_users(transcript: str) -> bool:
    """Not a subagent's, nor a side chat's."""
    with suppress(OSError, msgspec.DecodeError), open(transcript, "rb") as file:
        return msgspec.json.decode(file.readline(), type=_Line).payload.thread_source in ("user", None)
    return False


class Codex(Harness):
    dialogs = (
        dialogs.trust("Folder access", "Trust and continue"),
        dialogs.for_a_person("enter confirm", "codex"),
    )
    speaks_mcp = True
    receipt_seconds = 25

    def command(self, plan: Plan) -> list[str]:
        launch = plan.launch
        settings: dict[str, object] = {
            "developer_instructions": plan.instructions,
            "check_for_update_on_startup": False,
            "features.instant_interrupt": False,  # Or urgent mail would abort the request that is in flight.
            "mcp_servers.sisobus": {
                "url": plan.mcp_url,
                "bearer_token_env_var": "SISOBUS_TOKEN",
                "tool_timeout_sec": limits.WAIT_SECONDS,
                "tools": {tool: {"approval_mode": "approve"} for tool in plan.tools},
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

    def is_ready(self, seat: Seat) -> bool:
        # It paints a box before its trust dialog, but has no thread until that is answered.
        box = self.find_box(seat)
        return box is not None and (_threads(seat) is not None or time.time() - seat.started > CHANGED_SECONDS)

    def see(self, seat: Seat) -> Sight:
        threads, has_a_box = _threads(seat), self.find_box(seat) is not None
        if threads and seat.scratch:
            trail.add(seat.scratch, [thread.session for thread in threads.newest_first])
        # A side chat has no transcript at first either, but it hides the box.
        own = (
            [t for t in threads.newest_first if (_is_the_users(t.transcript) if t.transcript else has_a_box)]
            if threads
            else []
        )
        if threads is None or not own:
            return self.see_the_screen(seat)
        began = max(seat.started, threads.process.create_time())
        endings = {thread: self._ending(thread, began) for thread in threads.newest_first}
        working = {thread for thread, ending in endings.items() if ending.row.kind in ("heard", "working")}
        main, row = own[0], endings[own[0]].row
        sight = Sight(
            "busy", main, f"{main.session} {endings[main].offset}", listening=main not in working, reply=row.reply
        )
        sight.since = max(ending.written_at for ending in endings.values())
        # Its queue exists only once there is a transcript, and is paused after an interruption.
        sight.channel = main.session if main.transcript and row.kind != "interrupted" else None
        if time.time() - sight.since < SETTLE_SECONDS:
            sight.listening &= bool(working)
        elif working and not has_a_box:
            sight.state, sight.marker, sight.detail = "blocked", str(sight.since), "its input box is not on the screen"
        elif not working:
            sight.state, sight.detail = ("failed", row.text) if row.kind == "failed" else ("idle", "")
        return sight

    def _ending(self, thread: Conversation, began: float) -> transcripts.Ending:
        ending = transcripts.ending(thread.transcript, self.read_row)
        if ending.row.kind in ("heard", "working") and ending.row.at < began:
            ending.row.kind = "interrupted"  # An earlier life died in that turn, so it has no end in the transcript.
        return ending

    def find_box(self, seat: Seat) -> Box | None:
        return find_box(seat.screen(styled=True), _PROMPT)

    def is_spinning(self, box: Box) -> bool:
        return any(re.search(r"\(\d[\w ]* • esc to interrupt\)", row) for row in box.above[-6:])

    def read_row(self, line: bytes) -> Row | None:
        row = msgspec.json.decode(line, type=_Line)
        event = row.payload
        if row.type == "response_item" and (id := event.call_id):
            done = event.type.endswith("_output")
            return Row("tool", returns=[id]) if done else Row("tool", calls={id: event.name or ""})
        match event.type if row.type == "event_msg" else "":
            case "task_started":
                return Row("working", at=row.timestamp.timestamp())
            case "item_completed" if event.item and event.item.type == "UserMessage":
                return Row("heard", text_of(event.item.content), row.timestamp.timestamp())
            case "task_complete":
                return (
                    Row("failed", event.error.message) if event.error else Row("ended", event.last_agent_message or "")
                )
            case "turn_aborted":
                return Row("interrupted")
        return None

    def own_channel(self, sight: Sight, urgent: bool) -> str | None:
        # The queue waits for the end of the turn. Only what is typed joins a tool's result.
        return "queue" if sight.channel and (sight.at_rest or sight.listening or not urgent) else None

    def hand_over(self, seat: Seat, sight: Sight, text: str, urgent: bool) -> None:
        if not (threads := _threads(seat)):
            raise ConnectionError("Codex has closed its thread.")
        codex_queue.add(threads.process, sight.channel or "", text)

    def withdraw(self, seat: Seat, sight: Sight, ids: list[str]) -> None:
        if (threads := _threads(seat)) and sight.conversation and sight.conversation.transcript:
            with suppress(ConnectionError):  # A Codex that has no such queue holds nothing in it.
                codex_queue.remove(threads.process, sight.conversation.session, ids)
            time.sleep(SETTLE_SECONDS)  # What it took out of the queue just before that is now in its transcript.
