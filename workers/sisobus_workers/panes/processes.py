"""The processes of a life: finding them, and ending them."""

import os
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from sisobus.config.processes import is_alive, outlast

KILL_SECONDS = 2


def tree(pid: int) -> list[psutil.Process]:
    """The process itself comes first."""
    try:
        root = psutil.Process(pid)
        return list(filter(is_alive, (root, *root.children(recursive=True)))) if is_alive(root) else []
    except psutil.Error:
        return []


def words(process: psutil.Process) -> list[str]:
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def linux_stat(pid: int) -> list[bytes]:
    """The fields of /proc/PID/stat from the state on. psutil has no way to some of them."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()


@cache
def _boot() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text()[:8]


def born(pid: int) -> str | None:
    """None unless it is running. On Linux not a time of day, which would change when the clock is set."""
    with suppress(OSError, psutil.Error):
        if is_alive(process := psutil.Process(pid)):
            return f"{_boot()}-{int(linux_stat(pid)[19])}" if sys.platform == "linux" else str(process.create_time())
    return None


def is_of_an_earlier_boot(birth: str) -> bool:
    return not birth.startswith(_boot()) if sys.platform == "linux" else float(birth) < psutil.boot_time()


def is_older(pid: int, birth: str) -> bool:
    """Whether this process was there before the one with that birth, and so is no newcomer with an old number."""
    own = born(pid)
    return own is not None and float(own.rpartition("-")[2]) <= float(birth.rpartition("-")[2])


def has_a_terminal(pid: int) -> bool:
    with suppress(OSError, psutil.Error):
        return int(linux_stat(pid)[4]) != 0 if sys.platform == "linux" else psutil.Process(pid).terminal() is not None
    return False


def activity(processes: list[psutil.Process]) -> list[tuple[int, int]] | None:
    """Equal twice only if none of them ran in between. None if one is running now."""
    with suppress(psutil.Error):
        if processes and all(process.status() == psutil.STATUS_SLEEPING for process in processes):
            return [(process.pid, round(sum(process.cpu_times()[:2]) * 100)) for process in processes]
    return None


def tagged(prefix: str) -> list[psutil.Process]:
    """Wherever they are now: the tag is inherited, and stays with a child that has left the pane's tree."""
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.environ().get("SISOBUS_LIFE", "").startswith(prefix) and is_alive(process):
                found.append(process)
    return found


def detached(processes: list[psutil.Process], pid: int) -> list[psutil.Process]:
    """Those in another session than `pid`. Harnesses start each command in its own, and their helpers in theirs."""
    found = []
    for process in processes:
        with suppress(OSError):
            if os.getsid(process.pid) != os.getsid(pid):
                found.append(process)
    return found


def family(pid: int) -> dict[int, str]:
    return {process.pid: birth for process in tree(pid) if (birth := born(process.pid))}


def among(family: dict[int, str], prefix: str) -> set[psutil.Process]:
    """Those of the family that still run, and all that have such a tag."""
    found = set(tagged(prefix))
    for pid, birth in family.items():
        with suppress(psutil.Error):
            if (process := psutil.Process(pid)) and born(pid) == birth:
                found.add(process)
    return found


def terminate(processes: set[psutil.Process], seconds: float) -> None:
    """Returns when they have ended, or the time is up."""
    for process in processes:
        with suppress(psutil.Error):
            process.terminate()
            process.resume()  # A stopped process would not get to its handler.
    outlast(processes, seconds)


def kill(family: dict[int, str], prefix: str) -> None:
    """Until none is left, since a dying process may have started another."""
    deadline = time.monotonic() + KILL_SECONDS
    while doomed := among(family, prefix):
        if time.monotonic() > deadline:
            raise OSError(f"Process {min(p.pid for p in doomed)} does not end, even with SIGKILL. End it yourself.")
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.01)
