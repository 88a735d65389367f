"""Codex repeats its running totals, and a fork may begin with its parent's under new timestamps."""

from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from sisobus.transcripts.reader import Count, Found, Reader, Request, Said, fingerprint, text_of, value_of


class _Usage(Struct, frozen=True, gc=False):
    input_tokens: Count = 0
    """With the cached ones and those written to the cache."""
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    output_tokens: Count = 0

    def since(self, earlier: "_Usage") -> "_Usage":
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(earlier), strict=True)
        return _Usage(*[max(0, (now or 0) - (then or 0)) for now, then in pairs])


class _Info(Struct, gc=False):
    total_token_usage: _Usage | None = None
    last_token_usage: _Usage | None = None


class _Settings(Struct, gc=False):
    service_tier: str | None = None


class _Item(Struct, gc=False):
    type: Any = None
    id: Any = None
    source: Any = None
    content: Raw = Raw()
    command: Raw = Raw()
    receiver_thread_ids: Any = None
    agent_thread_id: Any = None


class Payload(Struct, gc=False):
    type: str | None = None
    id: Any = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    subagent_history_start_ordinal: int | None = None
    model: str | None = None
    info: _Info | None = None
    thread_settings: _Settings | None = None
    response_id: str | None = None
    usage: _Usage | None = None
    source: Any = None
    turn_attribution: Any = None
    item: _Item | None = None
    message: Raw = Raw()
    new_thread_id: Any = None
    turn_id: Any = field(default=None, name="turnId")
    goal: Raw = Raw()

    @property
    def parent(self) -> str:
        return self.forked_from_id or self.parent_thread_id or ""


class Line(Struct, gc=False):
    type: str = ""
    timestamp: str = ""
    ordinal: int | None = None
    payload: Payload = field(default_factory=Payload)


class CodexReader(Reader, tag="codex"):
    decoder = msgspec.json.Decoder(Line)
    known = frozenset(("inter_agent_communication_metadata", "response_item", "world_state"))

    replayed: set[str] = field(default_factory=set)
    """The parent's `trace`, until this thread has gone past it."""
    trace: set[str] = field(default_factory=set)
    """Of the rows that have no id, as older versions write them, and that a fork may replay."""
    subagents: set[str] = field(default_factory=set)
    model: str = "unknown"
    fast: bool = False
    own_from: int = 0
    total: _Usage = _Usage()
    has_records: bool = False
    has_a_person: bool = True
    from_the_queue: bool = False
    prompts: int = 0

    def take(self, line: Line, found: Found) -> bool:
        payload = line.payload
        if line.type == "session_meta":
            if not self.session:  # A later one is a parent's, replayed.
                self.session, self.own_from = str(payload.id), payload.subagent_history_start_ordinal or 0
                by_a_program = payload.source in ("exec", "mcp") or isinstance(payload.source, dict)
                self.has_a_person = not (by_a_program or payload.parent_thread_id)
        elif line.type == "turn_context":
            self.model = payload.model or self.model
        elif line.type == "token_usage_record":
            self.has_records = True  # They have the calls that compact, which the running totals leave out.
            if payload.usage and self._is_own(line):
                key = payload.response_id or f"{self.session} {line.ordinal} {line.timestamp}"
                found.add(key, self._request(payload.usage, line))
        elif line.type == "compacted":
            self.context = 0
        elif line.type != "event_msg":
            return False
        elif payload.thread_settings:
            self.fast = payload.thread_settings.service_tier in ("priority", "fast")
        elif payload.type == "token_count":
            self._count(payload.info or _Info(), line, found)
        elif payload.type == "task_started":
            why = payload.turn_attribution
            self.from_the_queue = isinstance(why, dict) and why.get("turn_trigger") == "queue"
        else:
            self._listen(line, found)
        return True

    def _is_own(self, line: Line) -> bool:
        return line.ordinal is None or line.ordinal >= self.own_from

    def _is_new(self, trace: str, line: Line) -> bool:
        self.trace.add(trace)
        return trace not in self.replayed and self._is_own(line)

    def _count(self, info: _Info, line: Line, found: Found) -> None:
        total, before, last = info.total_token_usage, self.total, info.last_token_usage
        if total is None or total == before:
            return
        self.total, request = total, self._request(last or total.since(before), line)
        self.context = request.prompt or self.context
        if not self.has_records and self._is_new(trace := fingerprint(total, last), line):
            self.replayed = set()  # Only a leading run is a replay.
            found.add(f"{self.session} {trace}", request)

    def _request(self, usage: _Usage, line: Line) -> Request:
        read, written = usage.cached_input_tokens or 0, usage.cache_write_input_tokens or 0
        uncached, model = max(0, (usage.input_tokens or 0) - read - written), line.payload.model or self.model
        return Request(model, line.timestamp, uncached, usage.output_tokens or 0, read, written, fast=self.fast)

    def _listen(self, line: Line, found: Found) -> None:
        payload, item = line.payload, line.payload.item
        named = (item.receiver_thread_ids or [item.agent_thread_id]) if item else [payload.new_thread_id]
        self.subagents.update(id for id in (named if isinstance(named, list) else ()) if isinstance(id, str))
        if found.said is None or not self.has_a_person:
            return
        if payload.type == "user_message":
            self.prompts += 1
            text = text_of(value_of(payload.message))
            if self._is_new(trace := fingerprint(self.prompts, text), line):
                found.said.append(Said(f"{self.session} {trace}", line.timestamp, text))
        elif payload.type == "thread_goal_updated" and isinstance(goal := value_of(payload.goal), dict):
            objective = text_of(goal.get("objective"))
            key = fingerprint(goal.get("createdAt"), objective)
            if objective and key not in self.trace and not payload.turn_id:  # Within a turn it is the model's own.
                found.said.append(Said(key, line.timestamp, f"/goal {objective}"))
            self.trace.add(key)
        elif payload.type == "item_completed" and item and self._is_own(line):
            key = str(item.id or f"{self.session} {line.timestamp}")
            if item.type == "UserMessage":
                if not self.from_the_queue:
                    found.said.append(Said(key, line.timestamp, text_of(value_of(item.content))))
                self.from_the_queue = False  # A person may add to the turn that a queued message began.
            elif item.source == "user_shell" and isinstance(command := value_of(item.command), list) and command:
                found.said.append(Said(key, line.timestamp, f"!{command[-1]}", "command"))
