"""What the three readers share: lines that arrive in any pieces, and requests that are counted once across files."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0, le=10**12)] | None
"""Some providers write null for what they do not have."""


class Request(Struct, gc=False):
    """One response of a model. The four counts are disjoint."""

    model: str
    at: str
    """As the transcript has it, in ISO 8601."""
    input: int
    output: int
    cache_read: int
    cache_write: int
    cache_write_1h: int = 0
    """The part of `cache_write` that lasts an hour."""
    fast: bool = False

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Tally(Struct):
    """What all the files have shown so far. Forks copy their history, so a request is known by its content's id."""

    requests: dict[Hashable, Request] = {}
    threads: dict[str, set[Hashable]] = {}
    """For each Codex thread, the keys of its requests, which a fork of it may replay."""
    unknown: Counter[str] = msgspec.field(default_factory=Counter)
    """Records of a type that no reader knows."""
    unreadable: int = 0

    def add(self, key: Hashable, request: Request) -> None:
        """A response is written again as it streams, and the copy with the most output is the whole one."""
        earlier = self.requests.get(key)
        if (earlier is None or request.output > earlier.output) and (request.output or request.prompt):
            self.requests[key] = request


def decode(decoder: msgspec.json.Decoder[Any], line: bytes) -> Any:
    try:
        return decoder.decode(line)
    except msgspec.ValidationError:
        raise
    except ValueError:  # msgspec refuses half a surrogate pair, which a harness leaves when it cuts a text.
        return decoder.decode(json.dumps(json.loads(line.decode()), ensure_ascii=False).encode(errors="replace"))


class Reader(ABC):
    """Of one file."""

    decoder: ClassVar[msgspec.json.Decoder[Any]]
    known: ClassVar[frozenset[str]]
    """The types of record that it knows to hold no usage."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self._unfinished: list[bytes] = []

    @abstractmethod
    def take(self, record: Any) -> bool:
        """False for a record that is not of a type that can hold usage."""

    def feed(self, piece: bytes) -> None:
        """A line that has no end yet is kept for the next piece."""
        whole, newline, rest = piece.rpartition(b"\n")
        if newline:
            self._read(b"".join([*self._unfinished, whole]))
            self._unfinished.clear()
        self._unfinished.append(rest)

    def finish(self) -> None:
        """For a file that will not be read again, whose last line may be whole and yet lack its newline."""
        self.feed(b"\n")

    def _read(self, lines: bytes) -> None:
        try:
            records = self.decoder.decode_lines(lines)
        except (ValueError, RecursionError):
            records = list(filter(None, map(self._decode, lines.split(b"\n"))))
        for record in records:
            if not self.take(record) and record.type not in self.known:
                self.tally.unknown[record.type] += 1

    def _decode(self, line: bytes) -> Any:
        try:
            return decode(self.decoder, line) if line.strip() else None
        except (ValueError, RecursionError):
            self.tally.unreadable += 1
            return None
