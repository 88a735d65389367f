"""pi. Mail goes through an extension that is passed for each run, and that listens on a socket."""

import os
import re
import time
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from sisobus.client.transport import connect_unix
from sisobus.domain.agents.state import Conversation
from sisobus.transcripts.reader import text_of
from sisobus_workers.harnesses import transcripts
from sisobus_workers.harnesses.base import SETTLE_SECONDS, Harness, Plan, Row, Sight
from sisobus_workers.harnesses.screens import Box, find_box
from sisobus_workers.seat import Seat

CHANGED_SECONDS = 10
"""A pi that has a box by now, but has not loaded the extension, is another version."""

_SILENT = "it does not answer on its socket"
_EXTENSION = str(Path(__file__).with_name("pi_extension.ts"))


class _Answer(Struct):
    idle: bool
    session: str
    file: str


class _Message(Struct, rename="camel"):
    role: str
    content: Any = None
    stop_reason: str = ""
    error_message: str = ""
    tool_call_id: str = ""


class _Line(Struct):
    message: _Message | None = None


def _ask(socket: str, request: dict[str, object]) -> _Answer:
    with connect_unix(socket, 1) as connection, connection.makefile("rb") as answer:
        connection.sendall(msgspec.json.encode(request) + b"\n")
        return msgspec.json.decode(answer.readline(), type=_Answer)


class Pi(Harness):
    def command(self, plan: Plan) -> list[str]:
        launch = plan.launch
        return [
            *("pi", "--extension", _EXTENSION, "--append-system-prompt", plan.instructions),
            *(("--model", launch.model) if launch.model else ()),
            *(("--session", plan.resumes.transcript or "") if plan.resumes else ()),
            *launch.args,
        ]

    def is_ready(self, seat: Seat) -> bool:
        sight = self.see(seat)
        return (
            sight.at_rest
            and self.box(seat) == ""
            and (bool(sight.channel) or time.time() - seat.started > CHANGED_SECONDS)
        )

    def see(self, seat: Seat) -> Sight:
        if seat.scratch is None:
            return self.see_the_screen(seat)
        try:
            answer = _ask(socket := f"{seat.scratch}.sock", {})
        except (TimeoutError, BlockingIOError):  # The latter when its backlog is full.
            return Sight("unknown", detail=_SILENT)
        except (OSError, msgspec.DecodeError):
            return self.see_the_screen(seat)
        transcript = answer.file if os.path.exists(answer.file) else None
        ending = transcripts.ending(transcript, self.read_row)
        conversation, failed = Conversation(answer.session, transcript), ending.row.kind == "failed"
        sight = Sight("busy", conversation, f"{answer.session} {ending.offset}", ending.written_at, channel=socket)
        sight.reply = ending.row.reply
        # It calls itself idle at these times, but a turn begun while it compacts is missing from its transcript.
        if answer.idle and (box := self.find_box(seat)) and self.is_spinning(box):
            sight.state, sight.detail = "unknown", "it is compacting, or about to try a request again"
        elif answer.idle and time.time() - sight.since > SETTLE_SECONDS:
            sight.state, sight.detail = ("failed", ending.row.text) if failed else ("idle", "")
        return sight

    def answers(self, seat: Seat, sight: Sight) -> bool | None:
        return True if sight.channel else False if sight.detail == _SILENT else None

    def find_box(self, seat: Seat) -> Box | None:
        return find_box(seat.screen(styled=True), "")

    def is_spinning(self, box: Box) -> bool:
        return any(re.match(r" ?[\u2801-\u28ff] \w", row) for row in box.above[-2:])

    def read_row(self, line: bytes) -> Row | None:
        message = msgspec.json.decode(line, type=_Line).message
        if message and message.role == "toolResult":
            return Row("tool", returns=[message.tool_call_id])
        if message is None or message.role not in ("user", "assistant"):
            return None
        if message.role == "user":
            return Row("heard", text_of(message.content))
        if message.stop_reason == "error":
            return Row("failed", message.error_message)
        if message.stop_reason == "toolUse":
            return Row("ended", calls=transcripts.calls_in(message.content, "toolCall"))
        return Row("ended", text_of(message.content))

    def own_channel(self, sight: Sight, urgent: bool) -> str | None:
        return "extension" if sight.channel else None

    def hand_over(self, seat: Seat, sight: Sight, text: str, urgent: bool) -> None:
        _ask(sight.channel or "", {"text": text, "urgent": urgent})
