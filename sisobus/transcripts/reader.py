"""What the three readers share: going on through a file that grows, and what is found in it."""

import codecs
import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal
from zlib import crc32

import msgspec
from msgspec import Meta, Struct

PIECE_BYTES = 1 << 18
SEAM_BYTES = 512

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


class Said(Struct):
    """One message from a person."""

    key: str
    at: str
    text: str
    kind: Literal["prompt", "command"] = "prompt"


class Found(Struct):
    """Forks copy their history, so requests and messages have keys that come from their content."""

    said: list[Said] | None = None
    """None where nobody wants them, which is quicker."""
    requests: dict[str, Request] = {}
    unknown: Counter[str] = msgspec.field(default_factory=Counter)
    """Records of a type that no reader knows."""
    unreadable: int = 0

    def add(self, key: str, request: Request) -> None:
        earlier = self.requests.get(key)
        if (earlier is None or request.output > earlier.output) and (request.output or request.prompt):
            self.requests[key] = request


def fingerprint(*parts: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=10).hexdigest()


def time_of(written: str) -> datetime:
    """Now, for a row that does not say."""
    try:
        at = datetime.fromisoformat(written)
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return datetime.now(UTC)


def text_of(content: object) -> str:
    """Of a message's content, which is a string or a list of blocks. A tool's result has none."""
    if isinstance(content, list):
        return "\n".join(str(block["text"]) for block in content if isinstance(block, dict) and "text" in block)
    return content if isinstance(content, str) else ""


def value_of(raw: msgspec.Raw) -> Any:
    return json.loads(bytes(raw).decode(errors="replace")) if raw else None


def decode(decoder: msgspec.json.Decoder[Any], line: bytes) -> Any:
    try:
        return decoder.decode(line)
    except msgspec.ValidationError:
        raise
    except ValueError:  # msgspec refuses half a surrogate pair, which a harness leaves when it cuts a text.
        whole = json.loads(line.decode(errors="replace"))
        return decoder.decode(json.dumps(whole, ensure_ascii=False).encode(errors="replace"))


class Reader(Struct):
    """Of one file. It can be stored, and go on later from where it was."""

    decoder: ClassVar[msgspec.json.Decoder[Any]]
    known: ClassVar[frozenset[str]]
    """The types of record that it knows to hold nothing for us."""

    session: str = ""
    offset: int = 0
    seam: int = 0
    """A checksum of the bytes before the offset."""
    unfinished: bool = False
    """The file ends in half a line."""
    context: int = 0
    """The tokens that the thread's latest request held. After a compaction it is 0, until the next."""

    def take(self, record: Any, found: Found) -> bool:
        """False for a record that is not of a type that can hold usage or words."""
        raise NotImplementedError

    @property
    def harness(self) -> str:
        return str(self.__struct_config__.tag)

    def _seam_in(self, file: int) -> int:
        start = max(0, self.offset - SEAM_BYTES)
        return crc32(os.pread(file, self.offset - start, start))

    def fits(self, path: str) -> bool:
        """False once the file has shrunk or been replaced."""
        with open(path, "rb", buffering=0) as file:
            return self._seam_in(file.fileno()) == self.seam

    def read(self, path: str, found: Found) -> Iterator[int]:
        """Adds to `found`, and gives the size of each piece. The caller may stop after any."""
        with open(path, "rb", buffering=0) as file:
            size, self.unfinished = PIECE_BYTES, False
            if not self.offset and file.read(3) == codecs.BOM_UTF8:
                self.offset = 3
            while piece := os.pread(file.fileno(), size, self.offset):
                if end := piece.rfind(b"\n") + 1:
                    records = self._records(memoryview(piece)[:end], found)
                elif len(piece) == size:
                    size *= 4
                    continue
                else:  # A last line may be whole, and yet lack its newline.
                    end, records = len(piece), self._records(memoryview(piece), trial := Found())
                    if trial.unreadable:
                        self.unfinished = True
                        return
                for record in records:
                    if not self.take(record, found) and record.type not in self.known:
                        found.unknown[record.type[:60]] += 1
                self.offset, size = self.offset + end, PIECE_BYTES
                self.seam = self._seam_in(file.fileno())
                yield end

    def _records(self, lines: memoryview, found: Found) -> list[Any]:
        try:
            return self.decoder.decode_lines(lines)
        except (ValueError, RecursionError):
            records = []
        for line in filter(bytes.strip, bytes(lines).split(b"\n")):
            try:
                records.append(decode(self.decoder, line))
            except (ValueError, RecursionError):
                found.unreadable += 1
        return records
