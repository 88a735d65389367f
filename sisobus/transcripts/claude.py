"""Claude Code writes a row for each content block of a response, and a subagent's rows to a file of their own."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from sisobus.transcripts import claude_words
from sisobus.transcripts.reader import Count, Found, Reader, Request, Said, fingerprint, text_of, value_of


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
    content: Raw = Raw()


class _Half(Struct):
    model: str | None = None
    usage: _Usage | None = None


class _Call(Struct):
    sent: _Half | None = None
    came: _Half | None = None


class _Progress(Struct, gc=False):
    message: "_Row | str | None" = None


class _Row(Struct, rename="camel", gc=False):
    type: str = ""
    uuid: str | None = None
    timestamp: str = ""
    message: _Message | str | None = None
    data: _Progress | str | None = None
    session_id: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    prompt_source: Any = None
    subtype: Any = None
    agent_id: Any = None
    user_feedback: Any = None
    origin: Raw = Raw()
    content: Raw = Raw()
    attachment: Raw = Raw()
    tool_use_result: Raw = Raw()


def _author(origin: object) -> object:
    return origin.get("kind") if isinstance(origin, dict) else None


def _words(row: _Row) -> claude_words.Words | None:
    if row.is_sidechain or row.is_meta or row.is_compact_summary or row.prompt_source == "system":
        return None
    author = _author(value_of(row.origin))
    if row.type == "attachment":  # What is typed in the middle of a turn has no row of the type `user`.
        queued = value_of(row.attachment)
        if not isinstance(queued, dict) or queued.get("type") != "queued_command":
            return None
        if queued.get("commandMode", "prompt") != "prompt" or queued.get("isMeta"):
            return None
        content, author = queued.get("prompt"), _author(queued.get("origin")) or author
    elif row.type == "system":
        content = value_of(row.content) if row.subtype == "local_command" else None
        if not text_of(content).startswith("<command-"):
            return None
    else:
        content = value_of(row.message.content) if isinstance(row.message, _Message) else None
    if author != "human" and (author or row.prompt_source == "sdk"):
        return None
    if row.user_feedback and isinstance(row.user_feedback, str):
        return row.user_feedback, "prompt"
    if isinstance(content, list) and (answer := claude_words.answered(content, value_of(row.tool_use_result))):
        return answer
    return claude_words.typed(text_of(content), author == "human" and isinstance(content, str))


class ClaudeReader(Reader, tag="claude"):
    decoder = msgspec.json.Decoder(_Row)
    known = frozenset(
        """agent-name ai-title api-request api-request-blob api-request-route api-request-shape atis-latch attachment
        bridge-session call-started cost-state custom-title declined-call file-history-snapshot frame-link last-prompt
        mode permission-mode pr-link progress queue-operation relocated result started summary system tools-used
        user worktree-state""".split()  # noqa: SIM905
    )

    has_own_thread: bool = False
    """Then a sidechain in it is a subagent's, with a context of its own."""
    model: str = "unknown"
    """Of the call that Claude Code is making for itself."""

    def take(self, row: _Row, found: Found) -> bool:
        self.session = row.session_id or self.session
        if row.type == "assistant":
            self.has_own_thread |= not row.is_sidechain
            if (context := _count(row, found)) and not (row.is_sidechain and self.has_own_thread):
                self.context = context
            return True
        if row.type == "progress" and isinstance(row.data, _Progress) and isinstance(row.data.message, _Row):
            _count(row.data.message, found)  # A subagent's reply, which its own file may have too.
        elif row.agent_id == "model-calls":
            self._own_call(row, found)
        elif row.subtype == "compact_boundary" and not row.is_sidechain:
            self.context = 0
        elif found.said is not None and row.type in ("user", "attachment", "system") and (words := _words(row)):
            found.said.append(Said(row.uuid or fingerprint(row.timestamp, words), row.timestamp, *words))
        return False

    def _own_call(self, row: _Row, found: Found) -> None:
        """Such as a compaction. One row has the model, and a later one the usage."""
        try:
            call = msgspec.convert(value_of(row.attachment) or {}, _Call)
        except msgspec.ValidationError:
            found.unreadable += 1
            return
        self.model = (call.sent and call.sent.model) or self.model
        if call.came and call.came.usage:
            found.add(row.uuid or row.timestamp, call.came.usage.request(self.model, row.timestamp))


def _count(row: _Row, found: Found) -> int:
    """Gives the request's context."""
    message = row.message
    if not isinstance(message, _Message) or not (usage := message.usage) or message.model == "<synthetic>":
        return 0
    key, model = message.id or row.uuid or row.timestamp, message.model or "unknown"
    found.add(key, last := usage.request(model, row.timestamp))
    for number, one in enumerate(usage.iterations or ()):
        if one.type == "advisor_message":  # Its tokens are on top, and another model's.
            found.add(f"{key} {number}", one.request(one.model or model, row.timestamp))
        elif one.type == "message":  # The usage around it is the sum of several passes.
            last = one.request(model, row.timestamp)
    return last.prompt
