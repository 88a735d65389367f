"""Claude Code. Mail goes through its session socket, so no key can land in a draft or a dialog."""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil
from msgspec import Struct

from sisobus.domain.effects.state import Attempt
from sisobus_workers.harnesses import claude_transcript
from sisobus_workers.harnesses.base import CannotStart, Ready, Trace
from sisobus_workers.job import Job
from sisobus_workers.panes import processes
from sisobus_workers.panes.tmux import LivePane

STABLE_SECONDS = 0.3
"""For its first 160 ms, the trust dialog takes a key and then snaps back to "No, exit"."""
RECEIPT_SECONDS = 10
"""An idle session uses mail within 0.2 s. One that stays idle this long with none has not got it."""


class Session(Struct, rename="camel"):
    """What Claude Code publishes about itself in `sessions/PID.json`."""

    session_id: str
    messaging_socket_path: str | None = None
    status: str | None = None
    folder: str = ""
    changed: float = 0


class Mark(Struct):
    folder: str
    session: str
    offset: int


def _session(pane: LivePane) -> Session | None:
    """Found by the pids in our own pane, so another session of the same user is never read or written to."""
    for process in processes.tree(pane.pid):
        with suppress(OSError, KeyError, psutil.Error, msgspec.DecodeError):
            env = process.environ()
            folder = env.get("CLAUDE_CONFIG_DIR") or os.path.join(env["HOME"], ".claude")
            path = Path(folder, "sessions", f"{process.pid}.json")
            session = msgspec.json.decode(path.read_bytes(), type=Session)
            session.folder, session.changed = folder, path.stat().st_mtime
            if session.changed > process.create_time() - 2:  # Otherwise it is left from an earlier process.
                return session
    return None


class Claude:
    channel = "session socket"
    gives_receipts = True

    def command(self, job: Job) -> list[str]:
        model = ["--model", job.launch.model] if job.launch.model else []
        name = f"{job.team}-{job.agent.name}"
        return ["claude", "--name", name, *model, *job.launch.args]

    def ready(self, job: Job, pane: LivePane) -> Ready | None:
        session = _session(pane)
        if session and session.status and session.messaging_socket_path:
            return Ready(session.session_id) if os.path.exists(session.messaging_socket_path) else None
        screen = job.tmux.screen(pane)
        if "Trust this folder?" in screen:
            self._answer_trust(job, pane, screen)
        return None

    def _answer_trust(self, job: Job, pane: LivePane, screen: str) -> None:
        if not job.launch.trusted:
            raise CannotStart(
                f"Claude Code asks whether to trust {job.launch.cwd}. To say yes, name the folder with --cwd."
            )
        for selected, key in (("\u276f No, exit", "Down"), ("\u276f Yes, I trust this folder", "Enter")):
            if selected in screen:
                time.sleep(STABLE_SECONDS)
                if job.tmux.screen(pane) != screen:
                    return
                job.tmux.press(pane, key)
                time.sleep(STABLE_SECONDS / 2)
                screen = job.tmux.screen(pane)

    def prepare(self, job: Job, pane: LivePane) -> str | None:
        session = self._reachable(pane)
        transcript = claude_transcript.find(session.folder, session.session_id)
        offset = transcript.stat().st_size if transcript else 0
        return msgspec.json.encode(Mark(session.folder, session.session_id, offset)).decode()

    def send(self, job: Job, pane: LivePane, text: str, attempt: int) -> None:
        line = msgspec.json.encode({"type": "user", "message": {"role": "user", "content": text}})
        with socket.socket(socket.AF_UNIX) as channel:
            channel.settimeout(5)
            channel.connect(self._reachable(pane).messaging_socket_path or "")
            channel.sendall(line + b"\n")

    def _reachable(self, pane: LivePane) -> Session:
        for _ in range(3):  # The file is rewritten at each change of status, and may be caught half-written.
            if (session := _session(pane)) and session.messaging_socket_path:
                return session
            time.sleep(0.02)
        raise ConnectionError("Claude Code publishes no session socket.")

    def trace(self, job: Job, pane: LivePane | None, attempt: Attempt) -> Trace:
        mark = msgspec.json.decode(attempt.mark, type=Mark)
        session = _session(pane) if pane and not pane.dead else None
        offsets = {session.session_id: 0} if session else {}  # `/clear` moves the pane to a new transcript.
        offsets[mark.session] = mark.offset
        trace = Trace()
        for session_id, offset in offsets.items():
            if transcript := claude_transcript.find(mark.folder, session_id):
                queued, used = claude_transcript.sightings(transcript, offset, job.work.unreceived)
                trace.sent |= bool(queued or used)
                trace.received += used
        if session is None or session.status == "idle":
            since = max(attempt.at.timestamp(), session.changed if session else 0)
            if time.time() - since > RECEIPT_SECONDS:
                trace.lost = "Claude Code is idle, and its transcript does not show the mail."
        return trace
