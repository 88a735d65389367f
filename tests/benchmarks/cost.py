"""The cost of transcripts, by sisobus and by ccusage's native program. Each has its own copy of the corpus."""

import json
import os
import shutil
import subprocess
import time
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


def _run(place, *words):
    began = time.perf_counter()
    with subprocess.Popen(words, env=place.env, cwd=place.folder, stdout=subprocess.PIPE) as process:
        printed, (_, _, used) = process.stdout.read(), os.wait4(process.pid, 0)
    wall, cpu = time.perf_counter() - began, used.ru_utime + used.ru_stime
    return json.loads(printed), {"wall": wall, "cpu": cpu, "memory": used.ru_maxrss * 1024 / MB}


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
        took, found = timed(count_again)
        expect("output tokens", found, outputs)
        return took

    os.sync()
    once()
    return lambda: median(once() for _ in range(MORE_SAMPLES))


@contextmanager
def more(place, program):
    outputs = corpus.write(folder := place.home / ".claude/projects/shop", 500 * MB)
    yield _after_more(min(folder.iterdir()), outputs, lambda: program(place, cold=False)[0])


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
            return sum(model.output for model in site.operator.cost().models.values())

        until(lambda: counted() == outputs, 120)
        yield _after_more(path, outputs, counted)
