"""Claude Code writes a row for each content block of a response, and a subagent's rows to a file of their own."""

import msgspec
from msgspec import Struct

from sisobus.transcripts.reader import Count, Reader, Request


class _Lifetimes(Struct, gc=False):
    ephemeral_1h_input_tokens: Count = 0


class _Usage(Struct, gc=False):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    cache_creation: _Lifetimes | None = None
    speed: str | None = None
    iterations: "list[_Usage] | None" = None
    type: str | None = None
    model: str | None = None

    def request(self, model: str, at: str) -> Request:
        written = self.cache_creation_input_tokens or 0
        for_an_hour = min(written, self.cache_creation.ephemeral_1h_input_tokens or 0) if self.cache_creation else 0
        counts = self.input_tokens or 0, self.output_tokens or 0, self.cache_read_input_tokens or 0
        return Request(model, at, *counts, written, for_an_hour, self.speed == "fast")


class _Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    usage: _Usage | None = None


class _Progress(Struct, gc=False):
    message: "_Row | str | None" = None


class _Row(Struct, gc=False):
    type: str = ""
    uuid: str | None = None
    timestamp: str = ""
    message: _Message | str | None = None
    data: _Progress | str | None = None


class ClaudeReader(Reader):
    decoder = msgspec.json.Decoder(_Row)
    known = frozenset(
        """agent-name ai-title api-request api-request-blob api-request-route api-request-shape atis-latch attachment
        bridge-session cost-state custom-title file-history-snapshot frame-link last-prompt mode permission-mode
        pr-link progress queue-operation relocated result started summary system tools-used user
        worktree-state""".split()  # noqa: SIM905
    )

    def take(self, row: _Row) -> bool:
        if row.type == "progress" and isinstance(row.data, _Progress) and isinstance(row.data.message, _Row):
            row = row.data.message  # A subagent's reply, which its own file may have too.
        if row.type != "assistant":
            return False
        message = row.message
        if isinstance(message, _Message) and (usage := message.usage) and message.model != "<synthetic>":
            key, model = message.id or row.uuid or row.timestamp, message.model or "unknown"
            self.tally.add(key, usage.request(model, row.timestamp))
            for number, one in enumerate(usage.iterations or ()):
                if one.type == "advisor_message":  # Its tokens are on top, and another model's.
                    self.tally.add((key, number), one.request(one.model or model, row.timestamp))
        return True
