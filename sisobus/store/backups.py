"""A backup file. It is a zip, so that `unzip` lists and tests it, and one log is read without the others.

`logs/TEAM` holds a log's entries as they were stored: a line of `CRC SIZE EVENT`, then the body and a line feed.
`files/PATH` holds a file of the data folder. `contents.json` lists both, each with its SHA-256.
"""

import hashlib
import os
import tempfile
import zipfile
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, Annotated

import msgspec
from msgspec import Meta, Struct

from sisobus.domain import limits
from sisobus.domain.errors import Damaged, Refused
from sisobus.domain.event import Record
from sisobus.domain.names import NAME, SYSTEM
from sisobus.domain.state import Head
from sisobus.store import codec
from sisobus.store.codec import Fields
from sisobus.store.segments import sync_folder

FORMAT = 1
PAGE_BYTES = 1 << 20
LEVEL = 3
"""Of deflate. 6 makes a log's copy a tenth smaller, and takes twice as long."""

_CONTENTS = "contents.json"
_UNSOUND = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError)
"""What zipfile raises for a damaged file, among them RuntimeError for a flipped flag and OSError for an offset."""


class StoredLog(Struct, frozen=True):
    head: Head
    sha256: str
    cut_short: bool = False
    """It ends before damage, and the log went on."""


class StoredFile(Struct, frozen=True):
    size: int
    sha256: str


class Contents(Struct, frozen=True, kw_only=True):
    sisobus_backup: int = FORMAT
    id: str
    installation: str
    taken: Annotated[datetime, Meta(tz=True)]
    logs: dict[Annotated[str, Meta(pattern=rf"^({NAME}|{SYSTEM})\Z")], StoredLog]
    files: dict[str, StoredFile]
    """By their path in the data folder."""
    left_out: list[str]
    secrets: bool

    @property
    def events(self) -> int:
        return sum(log.head.seq for log in self.logs.values())


class _Format(Struct):
    sisobus_backup: int


class Packer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._zip = archive

    async def add_log(self, log: str, pages: AsyncIterator[list[Fields]]) -> str:
        digest = hashlib.sha256()
        with self._zip.open(f"logs/{log}", "w", force_zip64=True) as member:
            async for page in pages:
                content = b"".join([b"%b %d %b\n%b\n" % (crc, len(body), event, body) for event, body, crc in page])
                digest.update(content)
                member.write(content)
        return digest.hexdigest()

    def add_file(self, name: str, source: IO[bytes]) -> StoredFile:
        digest, size = hashlib.sha256(), 0
        with self._zip.open(f"files/{name}", "w", force_zip64=True) as member:
            for content in iter(partial(source.read, PAGE_BYTES), b""):
                digest.update(content)
                size += member.write(content)
        return StoredFile(size, digest.hexdigest())

    def finish(self, contents: Contents) -> None:
        self._zip.writestr(_CONTENTS, msgspec.json.format(msgspec.json.encode(contents)))


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A private file that takes this name only once all of it is on the disk."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".sisobus-", suffix=".unfinished", delete=False) as file:
        try:
            yield file
            file.flush()
            os.fsync(file.fileno())
            os.replace(file.name, path)
        finally:
            Path(file.name).unlink(missing_ok=True)
    with suppress(OSError):  # Some network file systems refuse it.
        sync_folder(path.parent)


@contextmanager
def packing(path: Path) -> Iterator[Packer]:
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=LEVEL) as archive:
        yield Packer(archive)


class Backup:
    """Each member is checked as it is read, so trust nothing of one until its end."""

    def __init__(self, path: str, file: IO[bytes]) -> None:
        self.path = path
        try:
            self._zip = zipfile.ZipFile(file)
            text = self._zip.read(_CONTENTS)
            if (version := msgspec.json.decode(text, type=_Format).sisobus_backup) > FORMAT:
                raise Refused("newer_backup", f"{path} is of backup format {version}, from a newer sisobus. Upgrade.")
            self.contents = msgspec.json.decode(text, type=Contents)
        except (*_UNSOUND, msgspec.DecodeError) as error:
            raise Refused(
                "not_a_backup", f"{path} is no sisobus backup, or is cut short or damaged. Use another copy."
            ) from error
        if SYSTEM not in self.contents.logs:
            raise self.damaged("it has no system log")

    def damaged(self, what: str) -> Refused:
        return Refused("backup_damaged", f"{self.path} is damaged: {what}. sisobus changed nothing. Use another copy.")

    @contextmanager
    def _member(self, name: str, sha256: str) -> Iterator[tuple[IO[bytes], "hashlib._Hash"]]:
        digest = hashlib.sha256()
        try:
            with self._zip.open(name) as member:
                yield member, digest
        except _UNSOUND as error:
            raise self.damaged(f"{name} cannot be read") from error
        if digest.hexdigest() != sha256:
            raise self.damaged(f"{name} does not match its checksum")

    def entries(self, log: str) -> Iterator[list[Fields]]:
        with self._member(f"logs/{log}", self.contents.logs[log].sha256) as (member, digest):
            rest = b""
            for content in iter(partial(member.read, PAGE_BYTES), b""):
                digest.update(content)
                page, rest = _split(rest + content)
                if len(rest) > 4 * limits.REQUEST_BYTES:
                    break
                if page:
                    yield page
            if rest:
                raise EOFError

    def records(self, log: str) -> Iterator[list[Record]]:
        head = Head()
        for page in self.entries(log):
            try:
                records = codec.decode_fields(log, page, head.seq + 1)
            except Damaged as error:
                if error.code == "newer_event":
                    raise Refused("newer_backup", f"{self.path} has events from a newer sisobus. Upgrade.") from error
                raise self.damaged(f"event {error.seq} of {log} is not as it was stored") from error
            head = Head(records[-1][0].seq, records[-1][0].commit)
            yield records
        if head != self.contents.logs[log].head:
            raise self.damaged(f"the log of {log} does not end where it should")

    def has_the_same(self, name: str, path: Path) -> bool:
        with suppress(OSError), path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.contents.files[name].sha256
        return False

    def pieces(self, name: str) -> Iterator[bytes]:
        with self._member(f"files/{name}", self.contents.files[name].sha256) as (member, digest):
            for content in iter(partial(member.read, PAGE_BYTES), b""):
                digest.update(content)
                yield content


def _split(content: bytes) -> tuple[list[Fields], bytes]:
    """The whole entries, and the start of the next."""
    page, at = list[Fields](), 0
    while (line_end := content.find(b"\n", at)) >= 0:
        size, _, event = content[at + 18 : line_end].partition(b" ")
        if (end := line_end + 1 + abs(int(size))) >= len(content):
            break
        page.append((event, content[line_end + 1 : end], content[at : at + 17]))
        at = end + 1
    return page, content[at:]


@contextmanager
def opened(path: str) -> Iterator[Backup]:
    if os.path.exists(path) and not os.path.isfile(path):
        raise Refused("unreadable_file", f"{path} is not a plain file, which a backup is. Check the path.")
    try:
        file = open(path, "rb")  # noqa: SIM115 - the caller's own OSErrors are not about this file
    except OSError as error:
        raise Refused("unreadable_file", f"Cannot read {path}: {error.strerror}. Check the path.") from error
    with file:
        yield Backup(path, file)
