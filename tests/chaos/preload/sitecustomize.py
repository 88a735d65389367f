"""libfaketime 0.9.10 garbles the monotonic deadline that `time.sleep` waits for, and the call fails with EINVAL."""

import select
import time


def _sleep(seconds):
    select.select([], [], [], seconds)


time.sleep = _sleep
