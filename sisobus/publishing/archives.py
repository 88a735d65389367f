"""What a zip, tar or compressed file holds, so that packing something private does not get it published."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress

from sisobus.publishing.folder import FILE_BYTES

_TARS = (".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz")
_STREAMS: dict[str, Callable[[io.BytesIO], io.BufferedIOBase]] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_UNREADABLE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    ValueError,
    RuntimeError,  # A member of a zip file has a password, or a method that Python lacks.
)


def unpacked(name: str, content: bytes) -> Iterator[tuple[str, bytes]]:
    """Each member's name and its start, as far as they can be read."""
    stem, _, ending = name.rpartition(".")
    with suppress(*_UNREADABLE):
        if ending.lower() == "zip":
            yield from _zipped(content)
        elif name.lower().endswith(_TARS):
            yield from _tarred(content)
        elif opener := _STREAMS.get(ending.lower()):
            with opener(io.BytesIO(content)) as stream:
                yield stem, stream.read(FILE_BYTES)


def _zipped(content: bytes) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for member in archive.infolist():
            start = b""
            with suppress(*_UNREADABLE), archive.open(member) as stream:
                start = stream.read(FILE_BYTES)
            yield member.filename, start


def _tarred(content: bytes) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        for member in archive:
            stream = archive.extractfile(member) if member.isfile() else None
            yield member.name, stream.read(FILE_BYTES) if stream else b""
