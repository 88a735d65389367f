"""A sealed file: gzip members of JSON lines, so `zcat` reads it, and one event costs only the block that it is in.

After the blocks comes a line that lists them, and then an empty member whose time field is that list's length.
Checksums are of what is inside the blocks, so a file that is made again from the same events passes with any zlib.
"""

import gzip
import hashlib
import os
import zlib
from bisect import bisect_left
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from sisobus.domain.archive.state import Segment
from sisobus.domain.event import Record
from sisobus.store.codec import AnyEvent, Fields

BLOCK_BYTES = 64 << 10
"""Larger blocks compress a little better, and make each look at one event slower."""
SUFFIX = ".jsonl.gz"
UNFINISHED = ".unfinished"
_GZIP = 31
_TRAILER_BYTES = 20
_TIME = slice(4, 8)


class Unsound(Exception):
    """What is wrong with a file, as the end of a sentence."""


class _Line(Struct, gc=False):
    event: msgspec.Raw
    body: str
    crc: str


class Block(Struct, array_like=True, frozen=True, gc=False):
    first: int
    last: int
    start: int
    size: int
    sha256: str


class _Table(Struct):
    blocks: list[Block]


_encode = msgspec.json.Encoder().encode
_decode_lines = msgspec.json.Decoder(_Line).decode_lines
_EventLine = msgspec.defstruct("_EventLine", [("event", AnyEvent), ("body", str)], gc=False)
_decode_events: Callable[[bytes], list[Any]] = msgspec.json.Decoder(_EventLine).decode_lines


def _checksum(blocks: Sequence[Block]) -> str:
    return hashlib.sha256(_encode([(block.first, block.last, block.sha256) for block in blocks])).hexdigest()


def _inflate(file: int, start: int, size: int) -> bytes:
    try:
        return zlib.decompress(os.pread(file, size, start), _GZIP, 2 * BLOCK_BYTES)
    except zlib.error:
        raise Unsound(f"is damaged after byte {start}") from None


def table_of(file: int, segment: Segment) -> list[Block]:
    end = os.fstat(file).st_size - _TRAILER_BYTES
    size = int.from_bytes(os.pread(file, _TRAILER_BYTES, max(end, 0))[_TIME], "little")
    try:
        blocks = msgspec.json.decode(_inflate(file, end - size, size) if 0 < size < end else b"", type=_Table).blocks
    except (Unsound, msgspec.DecodeError):
        raise Unsound("is cut short, or damaged at its end") from None
    if _checksum(blocks) != segment.sha256:
        raise Unsound("is not the file whose checksum is on the log")
    return blocks


def block_with(blocks: Sequence[Block], seq: int) -> Block:
    return blocks[bisect_left(blocks, seq, key=lambda block: block.last)]


def content_of(file: int, block: Block) -> bytes:
    content = _inflate(file, block.start, block.size)
    if hashlib.sha256(content).hexdigest() != block.sha256:
        raise Unsound(f"does not match its checksum after byte {block.start}")
    return content


def fields_in(content: bytes) -> list[Fields]:
    return [(bytes(line.event), line.body.encode(), line.crc.encode()) for line in _decode_lines(content)]


def read_block(file: int, block: Block) -> list[Fields]:
    return fields_in(content_of(file, block))


def records_in(content: bytes) -> list[Record] | None:
    """In one pass: a block's checksum covers the entries' own. None if an event is of another version."""
    try:
        lines = _decode_events(content)
    except msgspec.ValidationError:
        return None
    records = [(line.event, line.body.encode()) for line in lines if line.event.v == line.event.version]
    return records if len(records) == len(lines) else None


def make_folder(folder: Path) -> None:
    """Its name is on the disk too, or a power cut could take the files along."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _pack(first: int, entries: Sequence[Fields]) -> tuple[list[bytes], list[Block]]:
    members, blocks, lines, size = list[bytes](), list[Block](), list[bytes](), 0
    last = first + len(entries) - 1
    for seq, (event, body, crc) in enumerate(entries, first):
        lines.append(line := b'{"event":%b,"body":%b,"crc":"%b"}\n' % (event, _encode(body.decode()), crc))
        if (size := size + len(line)) >= BLOCK_BYTES or seq == last:
            members.append(member := zlib.compress(content := b"".join(lines), wbits=_GZIP))
            start = blocks[-1].start + blocks[-1].size if blocks else 0
            blocks.append(Block(seq - len(lines) + 1, seq, start, len(member), hashlib.sha256(content).hexdigest()))
            lines, size = [], 0
    table = zlib.compress(_encode(_Table(blocks)) + b"\n", wbits=_GZIP)
    return [*members, table, gzip.compress(b"", mtime=len(table))], blocks


def name_for(first: int, last: int, commit: str) -> str:
    """No two writes share a name, so a hub that has lost its lease cannot remove what its successor made."""
    return f"{first:012}-{last:012}-{commit}-{os.urandom(4).hex()}{SUFFIX}"


def write(folder: Path, name: str, first: int, entries: Sequence[Fields], like: Segment | None = None) -> Segment:
    """Returns once the file is on the disk and has read back as given. If it equals `like`, it takes its place."""
    members, blocks = _pack(first, entries)
    segment = Segment(first, blocks[-1].last, name, sum(map(len, members)), _checksum(blocks))
    if like and like.sha256 == segment.sha256:
        segment = like
    make_folder(folder)
    draft = folder / f"{name}{UNFINISHED}"
    try:
        with open(os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o400), "wb") as file:
            file.writelines(members)
            file.flush()
            os.fsync(descriptor := file.fileno())
            if hasattr(os, "posix_fadvise"):  # So that it is read back from the disk, and not from memory.
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
            for block in table_of(descriptor, segment):
                if read_block(descriptor, block) != list(entries[block.first - first : block.last - first + 1]):
                    raise Unsound("does not read back as it was written")
        draft.replace(folder / segment.name)
    except Unsound as error:
        raise OSError(f"{draft} {error}") from None
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(folder)
    return segment
