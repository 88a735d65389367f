"""`python -m tests.benchmarks.search [MESSAGES]`: search and threads on a long log, and sends meanwhile."""

import itertools
import random
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from sisobus.domain.errors import NotNow
from sisobus.domain.search.commands import ListThreads, Search, ShowThread
from tests.support.installation import Installation

BATCH, WORDS = 5000, 30
VOCABULARY = [f"w{rank}x" for rank in range(50_000)]
ZIPF = list(itertools.accumulate(1 / (rank + 1) for rank in range(len(VOCABULARY))))


def _milliseconds(work):
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def _sends_during(label, bus, work):
    thread, times, began = threading.Thread(target=work), [], time.perf_counter()
    thread.start()
    while thread.is_alive():
        times.append(_milliseconds(lambda: bus.send("lin", "meanwhile")))
        time.sleep(0.02)
    median, tail = statistics.median(times), sorted(times)[len(times) * 99 // 100]
    print(f"{label:36} {time.perf_counter() - began:7.1f} s; a send {median:.1f} ms, p99 {tail:.0f} ms", flush=True)


def _build(bus):
    while True:
        try:
            return bus.call(Search("needle"))
        except NotNow as error:
            assert error.code == "still_working"


def main(site, messages):
    chance, bus = random.Random(1), site.client("shop")
    bus.new_team("shop")
    ada, lin = (site.client(token=bus.add_agent(name).token) for name in ("ada", "lin"))
    lin.send("ada", "needle w0x", thread="early")
    for sent in range(0, messages, BATCH):
        count = min(BATCH, messages - sent)
        texts = [" ".join(chance.choices(VOCABULARY, cum_weights=ZIPF, k=WORDS)) for _ in range(count)]
        bus.ack(*[one.id for one in ada.send_many([("operator", text) for text in texts])])
    hub = psutil.Process(site.pids("hub")[0])
    _sends_during("nothing", bus, lambda: time.sleep(3))
    _sends_during("the first search", bus, lambda: _build(bus))
    size = sum(path.stat().st_size for path in Path(site.home.file("derived", "shop")).glob("search.*"))
    print(f"its process used {hub.cpu_times().children_user:.1f} s of CPU, and the index takes {size / 1e6:.0f} MB")
    for label, caller, query in [
        ("a rare word", bus, Search("needle")),
        ("the commonest word", bus, Search("w0x")),
        ("that, by an agent with few hits", lin, Search("w0x")),
        ("a phrase of common words", bus, Search('"w0x w1x w2x"')),
        ("a prefix of 111 words", bus, Search("w123*")),
        ("a prefix of every word", bus, Search("w*")),
        ("threads", bus, ListThreads()),
        ("threads of an agent with few", bus, ListThreads("zero")),
        ("a thread", bus, ShowThread("early")),
        ("the mail with one agent", bus, ShowThread("@ada")),
    ]:
        times = [_milliseconds(lambda: caller.call(query)) for _ in range(5)]  # noqa: B023
        print(f"{label:36} {statistics.median(times):7.1f} ms", flush=True)
    _sends_during("three of the slowest search", bus, lambda: [bus.call(Search("w*")) for _ in range(3)])
    for _ in range(20):
        ada.send("lin", "한글 é filler " * 60_000 + "haystack")
    _sends_during("20 hits of 1 MB each", bus, lambda: _build(bus) and bus.call(Search("haystack")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Installation(folder) as installation:
        main(installation, int(sys.argv[1]) if sys.argv[1:] else 100_000)
