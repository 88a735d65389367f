"""Keeping room on the disk for the embedded server, which exits when it cannot write, and takes reads with it.

The hub refuses writes a little before that. What Redis still writes by itself, such as the lease, goes into space
that was set aside for its file, and that no other program can take.
"""

import ctypes
import errno
import os
import shutil
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path

from sisobus.domain.errors import NotNow
from sisobus.store import aof

RESERVE_BYTES = 2 << 20
"""More would carry Redis through a longer spell, or a larger last write."""
BALLAST_BYTES = LOW_BYTES = 1 << 20
_BALLAST = "ballast"
_KEEP_SIZE = 1


def disk_full(folder: Path) -> NotNow:
    return NotNow(
        "disk_full",
        f"The disk that holds {folder} is full, so sisobus takes no writes. Nothing that it acknowledged is lost. "
        "Free some space, and it goes on by itself.",
    )


def is_no_space(error: BaseException) -> bool:
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorname", "") in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_low(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < LOW_BYTES


def reserve(folder: Path) -> bool:
    """Top up what is set aside, and say whether there is room for writes."""
    try:
        if path := aof.current_file(folder):
            _set_aside(path)
        ballast = folder / _BALLAST
        if not ballast.exists() and shutil.disk_usage(folder).free > BALLAST_BYTES + LOW_BYTES:
            ballast.write_bytes(os.urandom(BALLAST_BYTES))  # Zeros would take no room where files are compressed.
        return ballast.exists() and not is_low(folder)  # Or writes would use up what the next start needs.
    except OSError as error:
        return not is_no_space(error)


def drop_ballast(folder: Path) -> None:
    """A start writes a few small files. On a full disk this makes room for them, so that reads are served."""
    with suppress(OSError):
        if is_low(folder):
            (folder / _BALLAST).unlink()


def _set_aside(path: Path) -> None:
    """Blocks beyond the file's end. `os.posix_fallocate` would move the end itself, and ruin the file."""
    if sys.platform != "linux":
        return
    libc = ctypes.CDLL(None, use_errno=True)
    allocate = getattr(libc, "fallocate64", None) or libc.fallocate
    with path.open("r+b") as file:
        # In steps, so that the file system is asked for new blocks seldom and not between every two appends.
        size = os.fstat(file.fileno()).st_size
        length = RESERVE_BYTES - size % (RESERVE_BYTES // 8)
        failed = allocate(file.fileno(), _KEEP_SIZE, ctypes.c_int64(size), ctypes.c_int64(length))
    if failed and (number := ctypes.get_errno()) in (errno.ENOSPC, errno.EDQUOT):
        raise OSError(number, os.strerror(number))
