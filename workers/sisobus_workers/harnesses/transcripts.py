"""Receipts and the ends of turns, from a transcript of any of the three formats."""

import mmap
import os
import re
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec import Struct

from sisobus.domain.messages.envelope import HEADER
from sisobus_workers.harnesses.base import Row

ReadRow = Callable[[bytes], Row | None]


class Ending(Struct):
    """The last row that tells of a turn."""

    row: Row
    offset: int = -1
    written_at: float = 0


def _read(read_row: ReadRow, line: bytes) -> Row | None:
    try:
        return read_row(line)
    except (msgspec.DecodeError, UnicodeDecodeError):  # It is half-written, or of a kind that we do not know.
        return None


def sightings(offsets: dict[str, int], ids: list[str], read_row: ReadRow) -> tuple[list[str], list[str]]:
    """Which of these messages the transcripts show as queued, and which as used in a turn."""
    seen: dict[str, set[str]] = {"queued": set(), "heard": set()}
    for path, offset in offsets.items():
        with suppress(FileNotFoundError), open(path, "rb") as lines:
            lines.seek(offset)
            for line in lines:
                if b"[sisobus " in line and (row := _read(read_row, line)) and row.kind in seen:
                    seen[row.kind].update(re.findall(HEADER, row.text))
    return [id for id in ids if id in seen["queued"]], [id for id in ids if id in seen["heard"]]


def ending(path: str | None, read_row: ReadRow) -> Ending:
    with suppress(FileNotFoundError, ValueError), open(path or "", "rb") as file:  # An empty file cannot be mapped.
        written_at = os.fstat(file.fileno()).st_mtime
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            end = content.rfind(b"\n")
            while end > 0:
                start = content.rfind(b"\n", 0, end) + 1
                if (row := _read(read_row, content[start:end])) and row.kind != "queued":
                    return Ending(row, start, written_at)
                end = start - 1
    return Ending(Row("ended"))


def text_of(content: object) -> str:
    """Of a message's content, which is a string or a list of blocks. A tool's result has none."""
    if isinstance(content, list):
        return "\n".join(str(block.get("text", "")) for block in content if isinstance(block, dict))
    return content if isinstance(content, str) else ""
