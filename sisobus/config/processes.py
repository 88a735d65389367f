"""Noticing that a process of this machine has ended."""

from functools import lru_cache

import psutil

_process = lru_cache(4096)(psutil.Process)
"""Making one costs as much as asking it, and each agent's is asked every second."""


def has_ended(pid: int) -> bool:
    try:
        return _process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.Error:
        return True
