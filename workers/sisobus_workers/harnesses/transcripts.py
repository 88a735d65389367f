"""Receipts and the ends of turns, from a transcript of any of the three formats."""

import mmap
import os
import re
from collections.abc import Callable, Iterator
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


def _line_at(content: mmap.mmap, at: int) -> tuple[int, int]:
    return content.rfind(b"\n", 0, at) + 1, content.find(b"\n", at) + 1 or len(content)


def _rows_with(content: mmap.mmap, words: bytes, start: int, read_row: ReadRow) -> Iterator[tuple[Row, int]]:
    """Each with the offset of the line after it."""
    while (at := content.find(words, start)) >= 0:
        begin, start = _line_at(content, at)
        if row := _read(read_row, content[begin:start]):
            yield row, start


def result(path: str | None, job: str, mail: str, read_row: ReadRow) -> tuple[str, str] | None:
    """A marker, and the last reply since this mail was heard that ended a turn and names the job's result."""
    with (
        suppress(FileNotFoundError, ValueError),
        open(path or "", "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        heard = (
            end for row, end in _rows_with(content, f"[sisobus {mail} ".encode(), 0, read_row) if row.kind == "heard"
        )
        rows = list(_rows_with(content, f"[RESULT {job}]".encode(), next(heard, len(content)), read_row))
        for row, end in reversed(rows):
            following = next(
                (later for later, _ in _rows_with(content, b"{", end, read_row) if later.kind != "queued"), None
            )
            if row.reply and (following is None or following.kind != "ended"):  # Or else a tool call came next.
                return f"result {end}", row.reply
    return None
