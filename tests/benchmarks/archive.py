"""`python -m tests.benchmarks.archive EVENTS`: the figures of docs/archive.md, on a scratch installation."""

import random
import statistics
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

from sisobus.domain.archive.commands import Erase, MoveToArchive
from tests.support.installation import Installation

WORDS = Path(__file__).parents[2].joinpath("docs/guarantees.md").read_text().split()


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def with_sends(bus, what, work):
    thread, waits = threading.Thread(target=lambda: print(f"{what}: {timed(work):.2f} s", end="")), []
    thread.start()
    while thread.is_alive():
        waits.append(1000 * timed(partial(bus.send, "zero", "Meanwhile.")))
        time.sleep(0.005)
    waits.sort()
    print(
        f"; sends p50 {statistics.median(waits):.1f}, p99 {waits[len(waits) * 99 // 100]:.0f}, max {waits[-1]:.0f} ms"
    )


def survey(site, bus, events):
    seqs = random.Random(1).choices(range(1, events), k=200)
    reads = statistics.median(timed(partial(bus.why, seq)) for seq in seqs)
    replay = min(timed(partial(site.json, "replay")) for _ in range(3))
    disk = {
        name: sum(path.stat().st_size for path in Path(site.home.file(name)).rglob("*"))
        for name in ("redis", "archive")
    }
    sizes = disk | {"memory": site.redis().info()["used_memory"]}
    print(
        f"  replay {replay:.2f} s, one event {reads * 1000:.2f} ms, MB:",
        {name: round(size / 1e6, 1) for name, size in sizes.items()},
    )


def main(events):
    with tempfile.TemporaryDirectory() as folder, Installation(folder, SISOBUS_ARCHIVE_KEEP=str(10**9)) as site:
        site.json("up"), site.json("team", "new", "labs")
        bus, other, choose = site.client("labs"), site.client("labs"), random.Random(0).choices
        first, second = (bus.send("zero", f"The password is hunter2-{number}-hunter2.") for number in range(2))
        for _ in range(events // 1000):
            bus.ack(*[one.id for one in bus.send_many([("zero", " ".join(choose(WORDS, k=35))) for _ in range(1000)])])
        with_sends(bus, "at rest", partial(time.sleep, 2))
        survey(site, bus, events)
        with_sends(bus, "erase in Redis", partial(other.call, Erase(first.seq)))
        with_sends(bus, "archive", partial(other.call, MoveToArchive()))
        survey(site, bus, events)
        with_sends(bus, "erase in the archive", partial(other.call, Erase(second.seq)))


if __name__ == "__main__":
    main(int(sys.argv[1]))
