"""The cost of transcripts, by sisobus and by ccusage's native program. Each has its own copy of the corpus."""

import json
import os
import shutil
import sys
from contextlib import contextmanager
from itertools import count
from statistics import median

from tests.benchmarks import corpus, peers
from tests.benchmarks.work import expect, timed
from tests.support.installation import Installation
from tests.support.lookalike import TRANSCRIPT, Lookalike
from tests.support.waiting import until

MB = 1_000_000
MORE_SAMPLES = 5


# A child's peak memory starts at its parent's, so a small process has to start the one that is measured.
_MEASURE = """
import os, sys, time
began = time.perf_counter()
used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)[2]
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
"""


def _run(place, *words):
    printed, _, used = place.run(sys.executable, "-I", "-S", "-c", _MEASURE, *words).strip().rpartition(b"\n")
    return json.loads(printed), dict(zip(("wall", "cpu", "memory"), map(float, used.split()), strict=True))


def _outputs(cost):
    return sum(model["output"] for model in cost["models"].values())


def sisobus(place, cold):
    if cold:
        shutil.rmtree(place.home / ".local", ignore_errors=True)
    printed, used = _run(place, "sisobus", "--json", "cost", place.home / ".claude/projects")
    return _outputs(printed), used


def ccusage(place, cold):
    printed, used = _run(place, peers.ccusage(place.peers.parent), "claude", "daily", "--offline", "--json")
    return printed["totals"]["outputTokens"], used


@contextmanager
def cold(place, program, figure, size=500 * MB):
    outputs = corpus.write(place.home / ".claude/projects/shop", size)

    def measure():
        found, used = program(place, cold=True)
        expect("output tokens", found, outputs)
        return used[figure]

    os.sync()
    measure()
    yield measure


def _after_more(path, outputs, count_again):
    seeds = count(10**6)

    def once():
        nonlocal outputs
        outputs += corpus.append(path, MB, next(seeds))
        found, used = count_again()
        expect("output tokens", found, outputs)
        return used["wall"]

    os.sync()
    once()
    return lambda: median(once() for _ in range(MORE_SAMPLES))


@contextmanager
def more(place, program):
    outputs = corpus.write(folder := place.home / ".claude/projects/shop", 500 * MB)
    yield _after_more(min(folder.iterdir()), outputs, lambda: program(place, cold=False))


@contextmanager
def followed(place):
    """The corpus is an agent's subagents', so each round looks at every file of it."""
    with Installation(place.folder) as site:
        site.json("team", "new", "bench")
        site.operator = site.client("bench")
        limits = "{budgets: {day: 1000000, zero: 1000000}, limits: {context_tokens: 1000000}}"
        site.json("team", "apply", "-", stdin=limits.encode())
        path = Lookalike(site, place.folder).home / TRANSCRIPT
        outputs = corpus.append(path, MB, "first") + corpus.write(path.with_suffix("") / "subagents", 500 * MB)

        def counted():
            took, cost = timed(site.operator.cost)
            return sum(model.output for model in cost.models.values()), {"wall": took}

        until(lambda: counted()[0] == outputs, 120)
        yield _after_more(path, outputs, counted)
