"""Delivery to a pane, timed alike for everyone: from the start of the first send until the stand-in has the last."""

import json
import re
import sys
import time
from itertools import count
from pathlib import Path
from statistics import median

from tests.benchmarks import work
from tests.benchmarks.work import TEXT, expect
from tests.support.waiting import until

REST_SECONDS = 0.5
"""Between samples. Too short would time the end of the last delivery as well, and could miss a late repeat."""


class Pane:
    def __init__(self, place):
        self._record, self._sent, self._numbers = place.folder / "arrivals.jsonl", [], count()
        self.command = [sys.executable, str(Path(__file__).with_name("stand_in.py")), str(self._record)]

    def measure(self, send, burst):
        """A contender's round, given its way to `send(text)` to the stand-in."""
        self._deliver(send, 1)
        if burst:
            return lambda: self._deliver(send, work.BURST)
        return lambda: median(self._deliver(send, 1) for _ in range(work.SAMPLES))

    def _deliver(self, send, messages):
        texts = [f"#{next(self._numbers):05} {TEXT}"[: len(TEXT)] for _ in range(messages)]
        self._sent += texts
        began = time.time()  # The clock that the stand-in, another process, reads too.
        for text in texts:
            send(text)
        until(lambda: {text for text, _ in self._arrivals()}.issuperset(texts), 120, lambda: "every message arrived")
        time.sleep(REST_SECONDS)
        arrivals = self._arrivals()
        expect("messages, each once and in order", [text for text, _ in arrivals], self._sent)
        return arrivals[-1][1] - began

    def _arrivals(self):
        submissions = map(json.loads, self._record.read_text().split("\n")[:-1])
        return [(text, found["at"]) for found in submissions for text in re.findall(r"#\d{5} [^\r\n]*", found["text"])]
