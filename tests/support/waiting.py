import time

import psutil


def until(test, seconds=30, what=None):
    """The first true value of `test()`."""
    deadline = time.monotonic() + seconds
    while not (value := test()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s: {what() if what else test}"
        time.sleep(0.02)
    return value


def running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
