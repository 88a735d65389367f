"""eventsourcing on a SQLite file. It is a library, so `sourcing_app.py` times it from inside its process."""

import json
from contextlib import contextmanager
from pathlib import Path

from tests.benchmarks import work
from tests.benchmarks.work import TEXT, expect

APP = Path(__file__).with_name("sourcing_app.py")


def _app(place, *words):
    store = {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(place.folder / "events.db")}
    return json.loads(place.run(place.peers / "python", "-P", APP, *map(str, words), **store))


def _fill(place, messages):
    filled = _app(place, "fill", messages // work.BATCH, work.BATCH, TEXT)
    expect("messages stored", filled["stored"], messages)
    return filled


@contextmanager
def batches(place):
    messages = work.BATCH * work.BATCHES
    _fill(place, work.BATCH)
    yield lambda: messages / _fill(place, messages)["seconds"]


@contextmanager
def replay(place):
    def measure():
        rebuilt = _app(place, "rebuild", *ids)
        expect("inboxes", rebuilt["unread"], [work.REPLAY_MESSAGES] * work.REPLAY_INBOXES)
        return rebuilt["events"] / rebuilt["seconds"]

    ids = [_fill(place, work.REPLAY_MESSAGES)["id"] for _ in range(work.REPLAY_INBOXES)]
    yield measure
