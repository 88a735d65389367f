"""Repairing an append-only file whose last write was cut short. Any other damage is left for `salvage`."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import hiredis

from sisobus.config.files import write_private
from sisobus.domain.errors import Damaged

MANIFEST = "appendonly.aof.manifest"
_EXEC = b"*1\r\n$4\r\nEXEC\r\n"


def is_torn_tail(rest: bytes) -> bool:
    """Whether these bytes, which follow the last good command, are only the start of one write.

    Every append ends in EXEC and is acknowledged only after that is on disk, so such a start was never
    acknowledged. After a power cut the file system may have filled the remainder with zeros.
    """
    reader = hiredis.Reader()
    reader.feed(rest.rstrip(b"\0"))
    try:
        commands = list(iter(reader.gets, False))
    except hiredis.ProtocolError:
        return False
    well_formed = all(isinstance(words, list) and (len(words) > 1 or words == [b"MULTI"]) for words in commands)
    # A damaged length can make the parser take finished appends for the inside of one long value.
    return well_formed and _EXEC not in rest


def files_of(folder: Path) -> list[Path]:
    """Those that the server loads, in that order."""
    manifest = folder / "appendonlydir" / MANIFEST
    listed = (
        re.findall(r"^file (\S+) .*type ([bi])", manifest.read_text(errors="replace"), re.M)
        if manifest.exists()
        else []
    )
    return [manifest.with_name(name) for name, _ in sorted(listed, key=lambda found: found[1])]


def current_file(folder: Path) -> Path | None:
    """The one that it appends to."""
    return next((path for path in files_of(folder)[-1:] if path.exists()), None)


def damaged(what: str) -> Damaged:
    return Damaged(
        "aof_damaged",
        f"{what}, and acknowledged writes may follow, so sisobus changed nothing. `sisobus mend` keeps the files as "
        "they are, and makes new ones of every event that can be read.",
    )


def repair_tail(server: str, folder: Path) -> str | None:
    """Cut off a torn tail, keeping a copy. Says what was done, or returns None if the file is whole."""
    if (path := current_file(folder)) is None:
        return None
    # The server binary is its own checker when called by this name, so the two never differ in version.
    checked = subprocess.run(
        ["redis-check-aof", path.name], executable=shutil.which(server), cwd=path.parent, capture_output=True
    )
    if checked.returncode == 0:
        return None
    if found := re.search(rb"ok_up_to=(\d+)", checked.stdout):
        good = int(found[1])
        with path.open("r+b") as file:
            file.seek(good)
            rest = file.read()
            if is_torn_tail(rest):
                copy = folder / f"torn-tail-{time.time_ns()}"
                write_private(str(copy), rest)
                file.truncate(good)
                os.fsync(file.fileno())
                return f"Cut an unfinished write of {len(rest)} bytes off {path}. It is kept in {copy}."
    where = f" after byte {int(found[1])}" if found else ""
    raise damaged(f"{path} is damaged{where}")
