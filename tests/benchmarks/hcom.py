"""hcom. Its command line is its only interface, so every figure includes starting its Rust binary."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from statistics import median

from tests.benchmarks import work
from tests.benchmarks.work import TEXT, expect, timed

SEND = ("send", "@lin", "--name", "ada", "--quiet", "--", TEXT)
LISTEN = ("listen", "--name", "lin", "--json", "--timeout", "10")
NO_UPDATES = {"PATH": os.devnull}
"""It looks for updates with curl, and this leaves it none to find."""


def _hcom(place, *words):
    return place.run(place.peers / "hcom", *words, **NO_UPDATES)


def _join(place):
    for name in ("ada", "lin"):
        _hcom(place, "start", "--as", name)


def _fill(place):
    """Give it a full inbox. That takes a process a message, so the row does it once and then copies the result."""
    data, full = place.home / ".hcom", place.folder.with_name("hcom-full")
    if full.exists():
        shutil.rmtree(data, ignore_errors=True)
        shutil.copytree(full, data)
        _hcom(place, "list")  # The copy is first opened off the clock.
        return
    _join(place)
    for _ in range(work.INBOX):
        _hcom(place, *SEND)
    shutil.copytree(data, full)


@contextmanager
def wake(place):
    def once():
        with subprocess.Popen([program, *LISTEN], **how) as consumer:
            time.sleep(work.SETTLE_SECONDS)
            began = time.perf_counter()
            with subprocess.Popen([program, *SEND], **how) as sender:
                line = consumer.stdout.readline()
                arrived = time.perf_counter()
        expect("exit codes", (sender.returncode, consumer.returncode), (0, 0))
        expect("mail", json.loads(line)["text"], TEXT)
        return arrived - began

    program = place.peers / "hcom"
    how = {"env": place.env | NO_UPDATES, "cwd": place.folder, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    _join(place)
    once()
    yield lambda: median(once() for _ in range(work.SAMPLES))


@contextmanager
def listen(place):
    """Its inbox. A call gives at most 50 messages and marks them read, so each read gets a fresh copy."""

    def drain():
        lines = []
        while len(lines) < work.INBOX and (page := _hcom(place, *LISTEN).splitlines()):
            lines += page
        return lines

    def once():
        _fill(place)
        seconds, lines = timed(drain)
        read = {message["event_id"] for message in map(json.loads, lines) if message["text"] == TEXT}
        expect("messages read", len(read), work.INBOX)
        return seconds

    _fill(place)
    yield lambda: median(once() for _ in range(3))


@contextmanager
def events(place):
    """A query of its log. It knows nothing of what is unread, but is its fastest way to the same messages."""

    def once():
        seconds, output = timed(_hcom, place, "events", "--type", "message", "--full", "--last", str(work.INBOX))
        texts = [json.loads(line)["data"]["text"] for line in output.splitlines()]
        expect("messages read", texts.count(TEXT), work.INBOX)
        return seconds

    _fill(place)
    yield lambda: median(once() for _ in range(work.SAMPLES))
