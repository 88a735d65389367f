"""Noticing that a process of this machine has ended."""

import time
from collections.abc import Collection
from functools import lru_cache

import psutil

_process = lru_cache(4096)(psutil.Process)
"""Making one costs as much as asking it, and each agent's is asked every second."""


def has_ended(pid: int) -> bool:
    try:
        return _process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.Error:
        return True


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def outlast(processes: Collection[psutil.Process], seconds: float) -> None:
    """Returns when they have ended, or the time is up."""
    deadline = time.monotonic() + seconds
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.01)
