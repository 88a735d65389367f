"""Claude Code. Mail goes through its session socket, so no key can land in a draft or a dialog."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from socket import SHUT_WR
from typing import Any

import msgspec
import psutil
from msgspec import Struct

from sisobus.client.transport import connect_unix
from sisobus.domain.agents.state import Conversation
from sisobus.transcripts.reader import text_of
from sisobus_workers.harnesses import dialogs, transcripts
from sisobus_workers.harnesses.base import SETTLE_SECONDS, Dialog, Harness, Plan, Row, Sight
from sisobus_workers.harnesses.screens import Box, find_box
from sisobus_workers.seat import Seat

CHANGED_SECONDS = 5
"""It opens its socket before it paints its box. One that has a box and no socket by now is another version."""
ANSWER_SECONDS = 0.5

_PLUGIN = str(Path(__file__).with_name("claude_plugin"))
_UNATTENDED = '{"skipDangerousModePermissionPrompt": true, "crossSessionInbound": "accept"}'


class _Session(Struct, rename="camel"):
    """What Claude Code publishes about itself in `sessions/PID.json`."""

    session_id: str
    status: str
    status_updated_at: float = 0
    waiting_for: str = ""
    messaging_socket_path: str | None = None


class _Origin(Struct):
    kind: str = ""


class _Part(Struct):
    content: Any = None
    prompt: Any = None
    origin: _Origin | None = None


class _Line(Struct, rename="camel"):
    type: str
    content: Any = None
    message: _Part | None = None
    attachment: _Part | None = None
    origin: _Origin | None = None
    is_api_error_message: bool = False


class _Stop(Struct):
    session_crons: list[Any] = []


def _session(seat: Seat) -> tuple[_Session, Path] | None:
    """Found by the pids in our own pane, so another session of the same user is never read or written to."""
    for process in seat.processes:
        for _ in range(3):
            try:
                env = process.environ()
                folder = Path(env.get("CLAUDE_CONFIG_DIR") or os.path.join(env["HOME"], ".claude"))
                path = folder / "sessions" / f"{process.pid}.json"
                if path.stat().st_mtime < process.create_time() - 2:
                    break  # It is left from an earlier process.
                return msgspec.json.decode(path.read_bytes(), type=_Session), folder
            except (OSError, KeyError, psutil.Error, msgspec.ValidationError):
                break
            except msgspec.DecodeError:
                time.sleep(0.02)  # It is rewritten at each change of status, and was caught half-written.
    return None


def _from_a_sender(origin: _Origin | None) -> bool:
    """A header that the model or a tool merely repeats is no receipt."""
    return origin is not None and origin.kind in ("peer", "human")


class Claude(Harness):
    dialogs = (
        dialogs.trust("Trust this folder?", "Yes, I trust this folder"),
        dialogs.trust("Trust this repository?", "Yes, I trust this repository"),  # In a worktree.
        Dialog("Bypass Permissions mode", "It warns of bypass mode. For that, put `unattended: true` in team.yaml."),
        dialogs.for_a_person("enter to confirm", "claude"),
    )
    speaks_mcp = True

    def command(self, plan: Plan) -> list[str]:
        launch = plan.launch
        # Claude Code fills in the variable, so the token is on no command line.
        server = {"type": "http", "url": plan.mcp_url, "headers": {"Authorization": "Bearer ${SISOBUS_TOKEN}"}}
        return [
            *("claude", *launch.args, "--name", plan.title, "--append-system-prompt", plan.instructions),
            *("--plugin-dir", _PLUGIN),
            *("--mcp-config", msgspec.json.encode({"mcpServers": {"sisobus": server}}).decode()),
            *("--allowedTools", *[f"Bash(sisobus {words} *)" for words in plan.harmless]),
            *[f"mcp__sisobus__{tool}" for tool in plan.tools],
            *(("--model", launch.model) if launch.model else ()),
            *(("--resume", plan.resumes.session) if plan.resumes else ()),
            *(("--dangerously-skip-permissions", "--settings", _UNATTENDED) if launch.unattended else ()),
        ]

    def is_ready(self, seat: Seat) -> bool:
        sight = self.see(seat)
        return sight.at_rest and (bool(sight.channel) or time.time() - seat.started > CHANGED_SECONDS)

    def see(self, seat: Seat) -> Sight:
        if not (found := _session(seat)):
            return self.see_the_screen(seat)
        session, folder = found
        transcript = next(map(str, folder.glob(f"projects/*/{session.session_id}.jsonl")), None)
        socket = session.messaging_socket_path
        sight = Sight("busy", Conversation(session.session_id, transcript), since=session.status_updated_at / 1000)
        sight.channel = socket if socket and os.path.exists(socket) else None
        # It calls itself busy while only a subagent works, and mail that joins a tool's result costs no turn.
        sight.listening = bool(sight.channel)
        if session.status == "waiting":
            sight.state, sight.marker, sight.detail = "blocked", str(session.status_updated_at), session.waiting_for
        elif session.status in ("idle", "shell"):
            ending = transcripts.ending(transcript, self.read_row)
            sight.marker, sight.since = f"{session.session_id} {ending.offset}", max(sight.since, ending.written_at)
            # A prompt with no answer is either about to start a turn, or was interrupted.
            if time.time() - sight.since > SETTLE_SECONDS * (1 if ending.row.kind in ("ended", "failed") else 4):
                sight.state, sight.detail = ("failed", ending.row.text) if ending.row.kind == "failed" else ("idle", "")
            sight.reply = ending.row.reply
            sight.background = "it has a background shell" if session.status == "shell" else _schedules(seat)
        return sight

    def answers(self, seat: Seat, sight: Sight) -> bool | None:
        """It hangs up on a caller who has nothing to say. The kernel alone would only take the call."""
        if not sight.channel:
            return None
        try:
            with connect_unix(sight.channel, ANSWER_SECONDS) as channel:
                channel.shutdown(SHUT_WR)
                channel.recv(1)
        except (TimeoutError, BlockingIOError):  # The latter when its backlog is full.
            return False
        except OSError:
            return None
        return True

    def find_box(self, seat: Seat) -> Box | None:
        box = find_box(seat.screen(styled=True), "\u276f")
        # A permission dialog leaves the box in place. Whatever its wording, it begins with a rule; if that has
        # scrolled away, it still ends with its keys.
        if box is None or box.rules_above or re.search(r"(?i)\besc to cancel$", "".join(box.above[-1:])):
            return None
        return box

    def is_spinning(self, box: Box) -> bool:
        return any("esc to interrupt" in row for row in box.footer)

    def read_row(self, line: bytes) -> Row | None:
        row = msgspec.json.decode(line, type=_Line)
        if row.type == "queue-operation":
            return Row("queued", text_of(row.content))
        if row.type == "attachment" and row.attachment and _from_a_sender(row.attachment.origin):
            return Row("heard", text_of(row.attachment.prompt))
        if row.type == "user" and row.message:
            if _from_a_sender(row.origin):
                return Row("heard", text_of(row.message.content))
            results = transcripts.blocks(row.message.content, "tool_result")
            return Row("working", returns=[str(result.get("tool_use_id")) for result in results])
        if row.type == "assistant" and row.message:
            calls = transcripts.calls_in(row.message.content, "tool_use")
            return Row("failed" if row.is_api_error_message else "ended", text_of(row.message.content), calls=calls)
        return None

    def own_channel(self, sight: Sight, urgent: bool) -> str | None:
        return "session socket" if sight.channel else None

    def hand_over(self, seat: Seat, sight: Sight, text: str, urgent: bool) -> None:
        line = msgspec.json.encode({"type": "user", "message": {"role": "user", "content": text}})
        with connect_unix(sight.channel or "", 2) as channel:
            channel.sendall(line + b"\n")


def _schedules(seat: Seat) -> str:
    """Only its hooks tell of these, and our plugin has them write a file. So they need no hub."""
    with suppress(OSError, msgspec.DecodeError):
        if seat.scratch and msgspec.json.decode(Path(f"{seat.scratch}.stop").read_bytes(), type=_Stop).session_crons:
            return "it has scheduled prompts"
    return ""
