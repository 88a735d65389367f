"""Codex repeats its running totals, and a fork may begin with its parent's under new timestamps."""

from collections.abc import Hashable
from typing import Any

import msgspec
from msgspec import Struct

from sisobus.transcripts.reader import Count, Reader, Request, Tally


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


class Line(Struct, gc=False):
    type: str = ""
    timestamp: str = ""
    ordinal: int | None = None
    payload: Payload = msgspec.field(default_factory=Payload)


class CodexReader(Reader):
    decoder = msgspec.json.Decoder(Line)
    known = frozenset(("compacted", "inter_agent_communication_metadata", "response_item", "world_state"))

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._thread, self._model, self._fast = "", "unknown", False
        self._replayed: set[Hashable] = set()
        self._own_from = 0
        self._total = _Usage()
        self._has_records = False

    def take(self, line: Line) -> bool:
        payload = line.payload
        if line.type == "session_meta":
            if not self._thread:  # A later one is a parent's, replayed.
                self._thread, self._own_from = str(payload.id), payload.subagent_history_start_ordinal or 0
                self._replayed = self.tally.threads.get(payload.forked_from_id or payload.parent_thread_id or "", set())
        elif line.type == "turn_context":
            self._model = payload.model or self._model
        elif line.type == "token_usage_record":
            self._has_records = True  # They have the calls that compact, which the running totals leave out.
            if payload.usage:
                self._add(payload.response_id or (self._thread, line.ordinal, line.timestamp), payload.usage, line)
        elif line.type != "event_msg":
            return False
        elif payload.thread_settings:
            self._fast = payload.thread_settings.service_tier in ("priority", "fast")
        elif payload.type == "token_count" and payload.info and not self._has_records:
            self._count(payload.info, line)
        return True

    def _count(self, info: _Info, line: Line) -> None:
        total, before = info.total_token_usage, self._total
        if total is None or total == before:
            return
        self._total, pair = total, (total, info.last_token_usage)
        self.tally.threads.setdefault(self._thread, set()).add(pair)
        if pair not in self._replayed and not (line.ordinal is not None and line.ordinal < self._own_from):
            self._replayed = set()  # Only a leading run is a replay.
            self._add((self._thread, pair), info.last_token_usage or total.since(before), line)

    def _add(self, key: Hashable, usage: _Usage, line: Line) -> None:
        read, written = usage.cached_input_tokens or 0, usage.cache_write_input_tokens or 0
        uncached, model = max(0, (usage.input_tokens or 0) - read - written), line.payload.model or self._model
        request = Request(model, line.timestamp, uncached, usage.output_tokens or 0, read, written, fast=self._fast)
        self.tally.add(key, request)
