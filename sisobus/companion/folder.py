"""Writing an export's files, and only those that no person has written or changed.

A file is ours while it has the digest that the record gives it. The record travels with the folder, so that holds
in a clone too. It names what is about to be written before that is, so it holds after a kill.
"""

import fcntl
import hashlib
import os
import stat
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import NamedTuple

import msgspec
from msgspec import Struct

from sisobus.companion.markup import PRIVATE
from sisobus.domain.errors import Refused

RECORD = ".sisobus-export.json"
UNFINISHED = ".sisobus-export.tmp"
_FOREIGN = "foreign"
"""In place of a digest, for a link, a folder or anything else that we would not have made."""


def digest_of(content: bytes) -> str:
    """git may have changed the line ends. Nothing that we write has a carriage return of its own."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:20]


class File(NamedTuple):
    digest: str
    content: Callable[[], bytes]

    @classmethod
    def of(cls, text: str) -> "File":
        content = text.encode()
        return cls(digest_of(content), lambda: content)


class Record(Struct, omit_defaults=True):
    visibility: str
    team: str
    founded: str
    """The id of the team's first event, since another installation may have a team of the same name."""
    left_alone: list[str] = []
    files: dict[str, str] = {}
    writing: dict[str, str] = {}


class Written(Struct):
    own: list[str]
    changed: list[str]
    left_alone: list[str]


@contextmanager
def locked(folder: str) -> Iterator[None]:
    os.makedirs(folder, mode=0o700, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def read_record(folder: str) -> Record | None:
    if not os.path.lexists(path := os.path.join(folder, RECORD)):
        return None
    if stat.S_ISREG(os.lstat(path).st_mode):
        with open(path, encoding="utf-8-sig") as file, suppress(ValueError, msgspec.DecodeError):
            return msgspec.json.decode(file.read(), type=Record)
    raise Refused(
        "damaged_export",
        f"{path} is not the record that an export wrote, so nothing there was changed. Restore it with git. "
        "If you delete it, each file that differs from the export counts as yours.",
    )


class Folder:
    def __init__(self, path: str) -> None:
        self.path = path
        self._seen: dict[str, tuple[tuple[int, int, int], str]] = {}

    def _digest(self, name: str, afresh: bool = False) -> str | None:
        try:
            facts = os.lstat(path := f"{self.path}/{name}")
            if not stat.S_ISREG(facts.st_mode):
                return _FOREIGN
            stamp, seen = (facts.st_ino, facts.st_size, facts.st_ctime_ns), self._seen.get(name)
            if afresh or seen is None or seen[0] != stamp:
                with open(path, "rb", buffering=0) as file:
                    seen = self._seen[name] = stamp, digest_of(file.read())
        except FileNotFoundError:
            return None
        except PermissionError:
            return _FOREIGN
        return seen[1]

    def _put(self, name: str, content: bytes, expected: str | None = None) -> bool:
        """In one step, unless someone has changed it since we looked."""
        with open(
            os.open(new := f"{self.path}/{UNFINISHED}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb"
        ) as file:
            file.write(content)
            if name == RECORD:
                file.flush()
                os.fsync(file.fileno())
        if name != RECORD and self._digest(name, afresh=True) != expected:
            os.unlink(new)
            return False
        os.replace(new, f"{self.path}/{name}")
        return True

    def _keep(self, record: Record) -> None:
        self._put(RECORD, msgspec.json.format(msgspec.json.encode(record, order="deterministic"), indent=1) + b"\n")

    def record_of(self, team: str, founded: str) -> Record:
        record = read_record(self.path)
        if record and record.founded != founded:
            whose = (
                f"an earlier or another installation's team {team}" if record.team == team else f"team {record.team}"
            )
            raise Refused(
                "other_team",
                f"{self.path} holds the export of {whose}. Name another folder. "
                "`sisobus import` brings what is there into this team.",
            )
        return record or Record(PRIVATE, team, founded)

    def write(self, before: Record, files: Mapping[str, File], optional: Collection[str]) -> Written:
        """Those of `optional` that are not among the files are removed."""

        @cache
        def is_open(folder: str) -> bool:
            """It is made if need be. Through a link, a write would land outside the export."""
            if not folder or not is_open(os.path.dirname(folder)):
                return not folder
            with suppress(FileExistsError):
                os.mkdir(f"{self.path}/{folder}", 0o700)
            return stat.S_ISDIR(os.lstat(f"{self.path}/{folder}").st_mode)

        record = Record(PRIVATE, before.team, before.founded, files=dict(before.files))
        begun, left, found = before.writing, [], {}
        with suppress(FileNotFoundError):
            os.unlink(f"{self.path}/{UNFINISHED}")
        for name, file in files.items():
            found[name] = digest = self._digest(name) if is_open(name.rpartition("/")[0]) else _FOREIGN
            if digest and digest not in (file.digest, record.files.get(name), begun.get(name)):
                left.append(name)
                continue
            if digest:
                record.files[name] = digest
            if digest != file.digest:
                record.writing[name] = file.digest
        if record.writing:
            self._keep(record)
        changed = []
        for name, digest in record.writing.items():
            if self._put(name, files[name].content(), found[name]):
                record.files[name] = digest
                changed.append(name)
            else:
                left.append(name)
        removed = [
            name
            for name in optional
            if name not in files and is_open(os.path.dirname(name)) and self._is_ours(name, record, begun)
        ]
        for name in removed:
            os.unlink(f"{self.path}/{name}")
            record.files.pop(name, None)
        record.writing, record.left_alone = {}, sorted(left)
        if changed or record != before:
            self._keep(record)
        return Written([RECORD, *files.keys() - left, *removed], changed + removed, record.left_alone)

    def _is_ours(self, name: str, record: Record, begun: Mapping[str, str]) -> bool:
        digest = self._digest(name, afresh=True)
        return digest is not None and digest in (record.files.get(name), begun.get(name))
