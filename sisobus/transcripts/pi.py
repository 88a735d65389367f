"""pi writes one entry for each response. A fork copies entries unchanged."""

import msgspec
from msgspec import Struct

from sisobus.transcripts.reader import Count, Reader, Request, Tally


class _Usage(Struct, frozen=True, rename="camel", gc=False):
    input: Count = 0
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0
    cache_write_1h: Count = msgspec.field(default=0, name="cacheWrite1h")


class _Message(Struct, rename="camel", gc=False):
    model: str | None = None
    response_id: str | None = None
    timestamp: float | str | None = None
    usage: _Usage | None = None


class _Entry(Struct, rename="camel", gc=False):
    type: str = ""
    timestamp: str = ""
    model_id: str | None = None
    message: _Message | None = None
    usage: _Usage | None = None


class PiReader(Reader):
    decoder = msgspec.json.Decoder(_Entry)
    known = frozenset(("custom", "custom_message", "label", "session_info", "thinking_level_change"))

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._model = "unknown"

    def take(self, entry: _Entry) -> bool:
        if entry.type not in ("session", "model_change", "message", "compaction", "branch_summary"):
            return False
        message = entry.message or _Message()
        self._model = message.model or entry.model_id or self._model
        if usage := message.usage or entry.usage:
            written = usage.cache_write or 0
            counts = usage.input or 0, usage.output or 0, usage.cache_read or 0, written
            request = Request(self._model, entry.timestamp, *counts, min(written, usage.cache_write_1h or 0))
            self.tally.add((message.response_id, message.timestamp or entry.timestamp, usage), request)
        return True
