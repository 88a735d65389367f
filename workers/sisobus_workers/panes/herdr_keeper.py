"""The first process in a herdr pane. herdr closes a pane when that ends, so the keeper outlives the program.

It is a shell script that never reads the terminal, and its command line holds the tag and, later, the exit status.
"""

import shlex
import time

import psutil
from msgspec import Struct

_NAME = "sisobus-pane"

# The sleep is bounded so that a keeper that missed its hang-up still ends.
_AFTERWARDS = "command -p stty -echo 2>/dev/null; while [ -t 0 ] && command -p sleep 600; do :; done"

# Ctrl-C is the program's business. A trap waits for the program, so TERM leaves it time to end in good order.
# What the program leaves behind is hung up on, as it would be if the program were the first process.
_SCRIPT = (
    "trap : INT QUIT; trap exit TERM; (exec {command}); status=$?; "
    "trap '' INT QUIT HUP; kill -HUP 0; trap - HUP; "
    'exec /bin/sh -c {afterwards} "$0" "$1" "$status"'
)


class Keeper(Struct, frozen=True):
    tag: str
    exit_status: str = ""
    """Empty while the program runs. As in a shell, a signal's number plus 128."""


def around(command: list[str], tag: str) -> list[str]:
    script = _SCRIPT.format(command=shlex.join(command), afterwards=shlex.quote(_AFTERWARDS))
    return ["/bin/sh", "-c", script, _NAME, tag]


def read(pid: int) -> Keeper | None:
    """None if this process is something else. Raises `psutil.NoSuchProcess` if it has ended."""
    process, deadline = psutil.Process(pid), time.monotonic() + 1
    try:
        # A command line is empty in the middle of an exec.
        while not (words := process.cmdline()) and time.monotonic() < deadline:
            time.sleep(0.001)
    except psutil.AccessDenied:
        return None
    if len(words) in (5, 6) and (words[1], words[3]) == ("-c", _NAME):
        return Keeper(*words[4:])
    return None
