"""Looking for a secret in files, and overwriting it there."""

import gzip
import os
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sisobus.domain.archive import erased
from sisobus.domain.archive.cuts import LEAST_SECRET, spans_of
from sisobus.domain.archive.state import Span

CHUNK_BYTES = 1 << 20
_ZIP = b"PK\3\4"
_GZIP = b"\x1f\x8b"


def files_in(place: Path, passed_over: Callable[[Path], bool] = lambda path: False) -> Iterator[Path]:
    """Plain files only: a link may lead out of what is ours, and a pipe never ends."""
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        for path in sorted(place.iterdir()):
            with suppress(FileNotFoundError):
                mode = 0 if passed_over(path) else path.lstat().st_mode
                if stat.S_ISDIR(mode):
                    yield from files_in(path, passed_over)
                elif stat.S_ISREG(mode):
                    yield path


def _spans(read: Callable[[int], bytes], needles: Sequence[bytes]) -> Iterator[Span]:
    overlap, start, window = max(map(len, needles), default=1), 0, b""
    while chunk := read(max(CHUNK_BYTES, overlap)):
        start, window = start + len(window[:-overlap]), window[-overlap:] + chunk
        yield from ((start + first, start + end) for first, end in spans_of(needles, window))


def holds(path: Path, needles: Sequence[bytes]) -> bool:
    """A file that cannot be read to its end may hold anything."""
    try:
        with path.open("rb") as file:
            if file.peek(4)[:4] == _ZIP:  # Such as a backup.
                packed = zipfile.ZipFile(file)
                return any(any(_spans(packed.open(one).read, needles)) for one in packed.infolist())
            return any(_spans(gzip.GzipFile(fileobj=file).read if file.peek(2)[:2] == _GZIP else file.read, needles))
    except FileNotFoundError:
        return False
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile):
        return True


def overwrite(path: Path, needles: Sequence[bytes]) -> None:
    """In place and at the same length, since a program may be appending to the file. A failure is left for `holds`."""
    with suppress(OSError), path.open("r+b", buffering=0) as file:
        if file.read(4).startswith((_GZIP, _ZIP)):
            return
        file.seek(0)
        spans, size = list(_spans(file.read, needles)), file.tell()
        for needle in needles:  # A torn write can end in the middle of it.
            tail = os.pread(file.fileno(), reach := len(needle) + CHUNK_BYTES, start := max(0, size - reach))
            tail = tail.rstrip(b"\0")
            if (at := tail.rfind(needle[:LEAST_SECRET])) >= 0 and needle.startswith(tail[at:]):
                spans.append((start + at, start + len(tail)))
        for first, end in spans:
            os.pwrite(file.fileno(), erased.marker(end - first), first)
        if spans:
            os.fsync(file.fileno())
