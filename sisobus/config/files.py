"""Private files and file locks."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager


def write_private(path: str, content: bytes) -> None:
    """Replace a file in one step, with mode 0600, so that a crash leaves the old content or the new."""
    folder = os.path.dirname(path)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".", delete=False) as file:
        try:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
            os.replace(file.name, path)
        except OSError:
            os.unlink(file.name)
            raise


@contextmanager
def try_lock(path: str) -> Iterator[bool]:
    """Whether the lock was free. The kernel lets it go when its holder dies, however that happens."""
    with open(path, "ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            held = False
        yield held
