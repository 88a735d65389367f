"""`python -m tests.benchmarks.companion`: import and export with 10,000 intents, 2,000 briefs and 2,000 handoffs."""

import random
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from sisobus.companion.export import Export
from tests.support.installation import Installation

INTENTS, JOBS = 10_000, 2_000
WORDS = ["add", "the", "cart", "login", "page", "fix", "checkout", "before", "release", "and", "test", "mobile"]


def _sentence(source, words):
    return " ".join(source.choices(WORDS, k=words))


def _cpu(hub):
    own = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(one.ru_utime + one.ru_stime for one in own), sum(hub.cpu_times()[:2])


def main(site):
    source, by_hand, out = random.Random(1), site.folder / "by-hand", site.folder / "out"
    (by_hand / "intent").mkdir(parents=True)
    for number in range(INTENTS):
        stamp = time.strftime("%Y%m%d-%H%M", time.gmtime(1_700_000_000 + number * 600))
        (by_hand / f"intent/{stamp}-{number}.md").write_text(_sentence(source, 50))
    for team in ("shop", "copy"):
        site.json("team", "new", team)
    bus, hub = site.client("shop"), psutil.Process(site.pids("hub")[0])

    def timed(label, work):
        began, before = time.monotonic(), _cpu(hub)
        work()
        own, hubs = (now - then for now, then in zip(_cpu(hub), before, strict=True))
        print(
            f"{label:42} {time.monotonic() - began:6.2f} s, CPU {own:5.2f} s and {hubs:5.2f} s in the hub", flush=True
        )

    def cli(label, *words, team="shop"):
        timed(label, lambda: site.json("--team", team, *words))

    cli("import, kept by hand", "import", by_hand)
    ada = site.client(token=bus.add_agent("ada").token)
    for intent in bus.list_intents(limit=JOBS):
        bus.brief("ada", _sentence(source, 200), intent=intent.id)
        ada.handoff(_sentence(source, 100), "The tests pass.", "Nothing.")
        bus.accept("ada", keep=True)
    cli("export, cold", "export", out)
    bus.add_intent("One more.")
    cli("export, after one change", "export", out)
    cli("export, and the first commit", "export", out, "--commit")
    (kept := Export(bus, str(out))).run(commit=True)
    bus.add_intent("And another.")
    timed("a worker's pass after one change", lambda: kept.run(commit=False))
    bus.add_intent("And a third.")
    timed("the same, with its commit", lambda: kept.run(commit=True))
    cli("import of that export", "import", out, team="copy")
    cli("the same again", "import", out, team="copy")

    def sends(label, done):
        times = []
        while not done(times):
            began = time.monotonic()
            bus.send("zero", "Hello.")
            times.append(1000 * (time.monotonic() - began))
        print(f"{label:42} median {statistics.median(times):.1f} ms, slowest {max(times):.0f} ms of {len(times)}")

    sends("a send", lambda times: len(times) == 500)
    with site.start("--team", "shop", "export", "other", stdout=subprocess.DEVNULL) as export:
        sends("a send during a cold export", lambda times: export.poll() is not None)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder)) as installation:
        main(installation)
