"""Redacted copies of the team's conversations, kept in its data folder, where they outlast the harness's own.

A copy grows as its transcript does. It is cut into parts, so that a new line changes one small file.
"""

import os
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct

from sisobus.companion.chronicle import Chronicle
from sisobus.companion.folder import File, digest_of
from sisobus.companion.markup import PRIVATE, harmless
from sisobus.config.files import write_private
from sisobus.transcripts import copies, files

PART_BYTES = 4 << 20
TAIL_BYTES = 4096
OPENING = f'{{"type":"{PRIVATE}"}}\n'.encode()
_PLACE = "place.json"
_LATER = re.compile(r"\.part\d+\.jsonl\Z")


class Place(Struct):
    secrets: str
    """A digest of those that the team had."""
    offset: int = 0
    tail: str = digest_of(b"")
    """Of what comes just before the offset, to tell whether it is still the same transcript."""
    parts: list[str] = []
    """Each is named by its digest, so one that a kill left behind is no part of the copy."""


def _name(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", os.path.basename(path).removesuffix(".jsonl"))[-120:]


def _tail(source: BinaryIO, offset: int) -> str:
    source.seek(start := max(0, offset - TAIL_BYTES))
    return digest_of(source.read(offset - start))


class Copy:
    def __init__(self, folder: Path, secrets: list[str]) -> None:
        self._folder, self._known, self._secrets = folder, secrets, copies.as_copied(secrets)
        now = digest_of(msgspec.json.encode(self._secrets))
        try:
            self._place = msgspec.json.decode((folder / _PLACE).read_bytes(), type=Place)
        except FileNotFoundError:
            self._place = Place(now)
        if self._place.secrets != now:
            parts, self._place.parts, self._place.secrets = self._place.parts, [], now
            lines = (line for part in parts for line in (folder / part).read_bytes().splitlines()[1:])
            self._add(self._clean(line, redacted=True) for line in lines)
            self._save()

    def files(self, name: str) -> Iterator[tuple[str, File]]:
        for number, part in enumerate(self._place.parts, 1):
            ending = f".part{number:04}.jsonl" if number > 1 else ".jsonl"
            yield name + ending, File(part, partial(Path.read_bytes, self._folder / part))

    def follow(self, path: str, redacted: bool) -> None:
        place = self._place
        with open(path, "rb") as source:
            before = place.offset, place.tail
            if _tail(source, place.offset) != place.tail:
                place.offset, place.parts = 0, []
            source.seek(place.offset)
            self._add(self._clean(line, redacted) for line in self._whole_lines(source))
            place.tail = _tail(source, place.offset)
        if before != (place.offset, place.tail):
            self._save()

    def _whole_lines(self, source: BinaryIO) -> Iterator[bytes]:
        for line in source:
            if not line.endswith(b"\n"):  # It is being written, and may end in half a secret.
                return
            self._place.offset += len(line)
            yield line

    def _clean(self, line: bytes, redacted: bool) -> bytes:
        words = copies.words_of(line)
        if not redacted or any(secret in words for secret in self._secrets):
            words = copies.without_secrets(words, Counter(), self._known)[0]
        return f"{harmless(words)}\n".encode(errors="backslashreplace") if words else b""

    def _add(self, lines: Iterable[bytes]) -> None:
        parts, part = self._place.parts, bytearray()
        for line in filter(None, lines):
            if not part:
                part += (self._folder / parts.pop()).read_bytes() if parts else OPENING
            if len(part) >= PART_BYTES:
                self._store(bytes(part))
                part = bytearray(OPENING)
            part += line
        if part:
            self._store(bytes(part))

    def _store(self, part: bytes) -> None:
        self._place.parts.append(name := digest_of(part))
        write_private(str(self._folder / name), part)

    def _save(self) -> None:
        write_private(str(self._folder / _PLACE), msgspec.json.encode(self._place))
        for name in {*os.listdir(self._folder)} - {_PLACE, *self._place.parts}:
            (self._folder / name).unlink()


def later_parts(written: Iterable[str], talks: Container[str]) -> list[str]:
    """Those of the conversations at hand. One that is left over from a longer copy would never be redacted again."""
    return [name for name in written if (first := _LATER.sub(".jsonl", name)) != name and first in talks]


def _sources(chronicle: Chronicle, history: str) -> Iterator[tuple[str, str]]:
    """The name of each copy, with `+` between its folders, and its transcript."""
    for path, agent in chronicle.transcripts.items():
        yield (name := f"agents+{agent}+{_name(path)}"), path
        if os.access(subagents := f"{path.removesuffix('.jsonl')}/subagents/", os.R_OK):
            for one in files.inside(subagents):
                yield from [(f"{name}+{_name(one)[-60:]}", one)] if one.endswith(".jsonl") else []
    for copy in chronicle.copies:
        yield f"imported+{_name(copy)}", os.path.join(history, os.path.basename(copy))


def conversations(chronicle: Chronicle, kept: str, history: str) -> tuple[dict[str, File], list[str]]:
    """Their files, and the transcripts that could not be read."""
    sources, found, unread = dict[str, str](), dict[str, File](), []
    for name, path in _sources(chronicle, history):
        if name not in sources or os.path.isfile(path):  # One that has moved has had several paths.
            sources[name] = path
    for name in sorted({*sources, *os.listdir(kept)}):
        copy, path = Copy(Path(kept, name), chronicle.secrets), sources.get(name, "")
        if readable := os.path.isfile(path) and os.access(path, os.R_OK):
            copy.follow(path, redacted=name.startswith("imported+"))
        own = dict(copy.files(f"conversations/{name.replace('+', '/')}"))
        found |= own
        if path and not (own or readable):
            unread.append(path)
    return found, unread
