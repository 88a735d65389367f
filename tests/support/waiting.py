import time

import psutil


def until(test, seconds=30, what=None):
    """The first true value of `test()`."""
    began = time.monotonic()
    while not (value := test()):
        waited = time.monotonic() - began
        assert waited < seconds, f"still not true after {seconds} s: {what() if what else test}"
        time.sleep(min(0.02 + waited / 3, 0.5))  # A test may start a process each time, and others need the cores.
    return value


def running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
