"""What the parts under sisobus cost by themselves."""

import sys
from contextlib import contextmanager
from statistics import median

from tests.benchmarks import work
from tests.benchmarks.work import TEXT, expect, timed
from tests.support.installation import Installation


@contextmanager
def xadd(place, messages=2000):
    """One redis-py connection to an idle installation's server, so the build and settings are sisobus's."""

    def loop():
        for _ in range(messages):
            server.xadd("bare", {"text": TEXT})

    def measure():
        server.delete("bare")
        seconds, _ = timed(loop)
        expect("entries stored", server.xlen("bare"), messages)
        return messages / seconds

    with Installation(place.folder) as installation:
        installation.json("up")
        with installation.redis() as server:
            found = server.config_get("appendonly", "appendfsync")
            expect("durability", found, {"appendonly": "yes", "appendfsync": "always"})
            yield measure


@contextmanager
def import_click(place):
    def once():
        return timed(place.run, sys.executable, "-c", "import click")[0]

    once()
    work.expect_bytecode("click")
    yield lambda: median(once() for _ in range(work.SAMPLES))
