"""pi writes one entry for each response. A fork copies entries unchanged."""

import re

import msgspec
from msgspec import Raw, Struct

from sisobus.transcripts.reader import Count, Found, Reader, Request, Said, fingerprint, text_of, value_of

_SKILL = re.compile(r'<skill name="([^"\n]+)" location=.*?\n</skill>(?:\n\n(.*))?', re.DOTALL)


class _Usage(Struct, frozen=True, rename="camel", gc=False):
    input: Count = 0
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0
    cache_write_1h: Count = msgspec.field(default=0, name="cacheWrite1h")


class _Message(Struct, rename="camel", gc=False):
    role: str | None = None
    content: Raw = Raw()
    command: Raw = Raw()
    model: str | None = None
    response_id: str | None = None
    timestamp: float | str | None = None
    usage: _Usage | None = None


class _Entry(Struct, rename="camel", gc=False):
    type: str = ""
    id: str | None = None
    timestamp: str = ""
    custom_type: str | None = None
    data: Raw = Raw()
    model_id: str | None = None
    message: _Message | None = None
    usage: _Usage | None = None


def _said(message: _Message, at: str, unexpanded: str) -> Said:
    typed = message.role == "user"
    text = text_of(value_of(message.content)) if typed else f"!{text_of(value_of(message.command))}"
    if typed and unexpanded not in ("", text):
        text, typed = unexpanded, " " in unexpanded.strip()
    elif skill := _SKILL.fullmatch(text):  # It is stored with the skill's own text.
        text, typed = " ".join(filter(None, [f"/skill:{skill[1]}", skill[2]])), bool(skill[2])
    return Said(fingerprint(message.timestamp or at, text), at, text, "prompt" if typed else "command")


class PiReader(Reader, tag="pi"):
    decoder = msgspec.json.Decoder(_Entry)
    known = frozenset(("custom", "custom_message", "label", "session_info", "thinking_level_change"))

    model: str = "unknown"
    unexpanded: str = ""
    """What our extension saw typed for the next prompt."""

    def take(self, entry: _Entry, found: Found) -> bool:
        if entry.custom_type == "sisobus-typed" and found.said is not None:
            self.unexpanded = text_of(data.get("text")) if isinstance(data := value_of(entry.data), dict) else ""
        if entry.type not in ("session", "model_change", "message", "compaction", "branch_summary"):
            return False
        message = entry.message or _Message()
        self.model = message.model or entry.model_id or self.model
        if entry.type == "session":
            self.session = entry.id or ""
        elif entry.type == "compaction":
            self.context = 0
        if usage := message.usage or entry.usage:
            written = usage.cache_write or 0
            counts = usage.input or 0, usage.output or 0, usage.cache_read or 0, written
            request = Request(self.model, entry.timestamp, *counts, min(written, usage.cache_write_1h or 0))
            found.add(fingerprint(message.response_id, message.timestamp or entry.timestamp, usage), request)
            if message.role == "assistant":
                self.context = request.prompt or self.context
        elif found.said is not None and message.role in ("user", "bashExecution"):
            found.said.append(_said(message, entry.timestamp, self.unexpanded))
            self.unexpanded = ""
        return True
