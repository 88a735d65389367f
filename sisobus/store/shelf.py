"""One log's sealed files, as the newest `archive.sealed` in Redis lists them."""

import asyncio
import os
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from sisobus.domain.archive.events import ArchiveSealed
from sisobus.domain.archive.state import Segment
from sisobus.domain.errors import Damaged, NotNow
from sisobus.domain.event import Record
from sisobus.store import segments
from sisobus.store.codec import Fields

R = TypeVar("R")

# Not the loop's own threads: a shared folder can hang, and sends need those.
_THREADS = ThreadPoolExecutor(4, "archive")
_TABLES_KEPT = 64


async def off_the_loop(work: Callable[[], R]) -> R:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, work)


class Lines(NamedTuple):
    """Checked, and not yet parsed."""

    seqs: range
    content: bytes
    wanted: slice

    def fields(self) -> list[Fields]:
        return segments.fields_in(self.content)[self.wanted]

    def records(self) -> list[Record] | None:
        return (records := segments.records_in(self.content)) and records[self.wanted]


class Shelf:
    def __init__(self, team: str, own_folder: str | None, floor: int = 0, sealed: ArchiveSealed | None = None) -> None:
        self.team = team
        self.floor = floor
        """The first event that Redis had when this was looked up."""
        self.sealed = sealed
        self.files = [one for one in sealed.files if one.first < floor] if sealed else []
        """Those that are needed. After a restore, Redis has the events of files that are nowhere."""
        self.end = min(self.files[-1].last, floor - 1) if self.files else 0
        """Events up to here are read from the files."""
        self.trimmed = max([one.last for one in self.files if one.last < floor], default=0)
        """The end of the last file of which Redis has nothing."""
        folders = dict.fromkeys(filter(None, (own_folder, sealed.folder if sealed else None)))
        self.folders = [Path(folder, sealed.shelf) for folder in folders] if sealed else []
        self._table = lru_cache(_TABLES_KEPT)(self._read_table)

    def file_with(self, seq: int) -> Segment:
        return self.files[bisect_left(self.files, seq, key=lambda one: one.last)]

    def path_of(self, segment: Segment) -> Path:
        paths = [folder / segment.name for folder in self.folders]
        return next(filter(os.path.exists, paths), paths[0])

    def _read_table(self, segment: Segment, path: Path, stamp: object) -> list[segments.Block]:
        with path.open("rb", buffering=0) as file:
            return segments.table_of(file.fileno(), segment)

    @contextmanager
    def _opened(self, seq: int) -> Iterator[tuple[int, list[segments.Block]]]:
        segment = self.file_with(seq)
        path = self.path_of(segment)
        try:
            with path.open("rb", buffering=0) as file:
                facts = os.fstat(file.fileno())
                yield file.fileno(), self._table(segment, path, (facts.st_ino, facts.st_size, facts.st_ctime_ns))
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            raise self._damaged(seq, path, "is missing") from None
        except segments.Unsound as error:
            raise self._damaged(seq, path, str(error)) from None
        except OSError as error:
            raise NotNow(
                "archive_unavailable",
                f"The archive of team {self.team} cannot be read: {error}. Check that folder's mount and owner.",
            ) from error

    def _damaged(self, seq: int, path: Path, what: str) -> Damaged:
        segment = self.file_with(seq)
        error = Damaged(
            "archive_damaged",
            f"Event {seq} of team {self.team} cannot be read: {path}, with events {segment.first} to {segment.last}, "
            f"{what}. sisobus changed nothing. If the archive has moved, start the hub with SISOBUS_ARCHIVE set to "
            "its folder. Otherwise put that file back from a copy, or mend the log from a backup.",
        )
        error.seq = seq
        return error

    def pick(self, seqs: Sequence[int], room: int) -> list[Fields]:
        """These events, ending with the one that brings them to `room` bytes. It waits for the disk."""
        found, at = list[Fields](), 0
        while at < len(seqs) and room > 0:
            with self._opened(seqs[at]) as (file, blocks):
                block = segments.block_with(blocks, seqs[at])
                entries, first, last = segments.read_block(file, block), block.first, block.last
            while at < len(seqs) and room > 0 and first <= (seq := seqs[at]) <= last:
                found.append(fields := entries[seq - first])
                room -= len(fields[0]) + len(fields[1])
                at += 1
        return found

    def lines(self, after: int, upto: int, count: int) -> Lines:
        """The events that follow `after`, in up to `count` blocks of one file."""
        with self._opened(after + 1) as (file, blocks):
            start, contents = bisect_left(blocks, after + 1, key=lambda block: block.last), list[bytes]()
            for block in blocks[start : start + count]:
                contents.append(segments.content_of(file, block))
                if block.last >= upto or len(contents[-1]) > count * segments.BLOCK_BYTES:
                    break
        seqs, first = range(after + 1, min(block.last, upto) + 1), blocks[start].first
        return Lines(seqs, b"".join(contents), slice(seqs.start - first, seqs.stop - first))

    def stretch(self, after: int, upto: int, count: int) -> list[Fields]:
        return self.lines(after, upto, count).fields()

    def check(self, segment: Segment) -> None:
        """That the file is there, and lists the blocks that the log says. Those are not read."""
        with self._opened(segment.first):
            pass
