"""Receipts and the ends of turns, from a transcript of any of the three formats."""

import mmap
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from sisobus.domain.messages.envelope import HEADER
from sisobus_workers.harnesses.base import Row

ReadRow = Callable[[bytes], Row | None]

CALL_ROWS = 200
"""Enough for all the calls of one answer, and their results."""

_ASIDES = ("queued", "tool")


class Ending(Struct):
    """The last row that tells of a turn."""

    row: Row
    offset: int = -1
    written_at: float = 0


def blocks(content: object, kind: str) -> list[dict[str, Any]]:
    parts = content if isinstance(content, list) else []
    return [part for part in parts if isinstance(part, dict) and part.get("type") == kind]


def calls_in(content: object, kind: str) -> dict[str, str]:
    return {str(block.get("id")): str(block.get("name")) for block in blocks(content, kind)}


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


def _backwards(path: str | None, read_row: ReadRow) -> Iterator[Ending]:
    with suppress(FileNotFoundError, ValueError), open(path or "", "rb") as file:  # An empty file cannot be mapped.
        written_at = os.fstat(file.fileno()).st_mtime
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            end = content.rfind(b"\n")
            while end > 0:
                start = content.rfind(b"\n", 0, end) + 1
                if row := _read(read_row, content[start:end]):
                    yield Ending(row, start, written_at)
                end = start - 1


def ending(path: str | None, read_row: ReadRow) -> Ending:
    return next((one for one in _backwards(path, read_row) if one.row.kind not in _ASIDES), Ending(Row("ended")))


def open_call(path: str | None, read_row: ReadRow) -> str:
    """The name of a tool that was called since the last prompt, and has not returned."""
    returned = set[str]()
    for row in (one.row for one in islice(_backwards(path, read_row), CALL_ROWS)):
        if row.kind in ("heard", "interrupted", "failed"):
            break
        returned.update(row.returns)
        for id in row.calls.keys() - returned:
            return row.calls[id][:100] or "a tool"
    return ""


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
                (later for later, _ in _rows_with(content, b"{", end, read_row) if later.kind not in _ASIDES), None
            )
            if row.reply and (following is None or following.kind != "ended"):  # Or else a tool call came next.
                return f"result {end}", row.reply
    return None
