"""The stored format. `format-1.jsonl` holds an event of every type as it was first written: never edit a line."""

import json
from pathlib import Path
from zlib import crc32

import jsonschema
import pytest

from sisobus.domain import rules
from sisobus.domain.catalogue import EVENT_TYPES, UPGRADES
from sisobus.domain.errors import Damaged
from sisobus.domain.event import type_of
from sisobus.domain.messages.queries import unread
from sisobus.domain.state import State
from sisobus.store import codec
from tests.support.tools import ROOT

SAMPLES = [
    json.loads(line)
    for path in sorted(Path(__file__).parent.glob("format-1*.jsonl"))
    for line in path.read_text().splitlines()
]


def read(log):
    rows = [row for row in SAMPLES if row["log"] == log]
    entries = [
        (row["id"].encode(), [word.encode() for name in ("event", "body", "crc") for word in (name, row[name])])
        for row in rows
    ]
    return [event for event, _ in codec.decode(log, entries, range(1, len(rows) + 1))]


def decode_one(fields):
    text = json.dumps({"seq": 1, "at": "2027-01-01T00:00:00Z", "actor": "operator", "commit": "ab", **fields}).encode()
    entry = (b"1-0", [b"event", text, b"body", b"", b"crc", b"%08x 00000000" % crc32(text)])
    return codec.decode("labs", [entry], [1])[0][0]


def test_a_stored_sample_of_every_event_type_still_folds():
    team, top, system, shop, outward = map(read, ("labs", "top", "_system", "shop", "outward"))
    logs = [read(log) for log in {row["log"] for row in SAMPLES}]
    assert {type_of(event) for log in logs for event in log} == set(EVENT_TYPES)
    assert all(rules.fold(State("labs"), log).seq == len(log) for log in logs)
    ended = rules.fold(State("top"), top)
    assert (ended.standing, ended.board.completed, ended.board.dissolved) == ("dissolved", 1, 2)
    state = rules.fold(State("labs"), team)
    assert {name: agent.state for name, agent in state.agents.items()} == {"zero": "gone", "ada": "gone"}
    assert [mail.kind for mail in unread(state, "zero").values()] == ["message", "handoff"]
    spent = rules.fold(State("shop"), shop)
    assert (spent.usage.agents["zero"].usd, spent.usage.stops, len(spent.intents.open())) == (101, {}, 1)
    synced = rules.fold(State("labs"), outward)
    assert (list(synced.plane.of_key), synced.board.open["T1"].status) == (["LABS-1"], "pending")
    assert rules.fold(State("_system"), system).directory.teams == ["labs"]


def test_the_published_schema_accepts_stored_events_and_rejects_others():
    validator = jsonschema.Draft202012Validator(json.loads((ROOT / "schemas/events.schema.json").read_text()))
    events = [json.loads(row["event"]) for row in SAMPLES]
    for event in {(event["type"], *event): event for event in events}.values():  # One of each shape.
        validator.validate(event)
        del event["seq"]
        assert not validator.is_valid(event)


def test_an_old_version_is_converted_as_it_is_read(monkeypatch):
    monkeypatch.setattr(EVENT_TYPES["team.founded"], "version", 2)
    monkeypatch.setitem(UPGRADES, ("team.founded", 1), lambda old: {**old, "team": old["slug"]})
    event = decode_one({"type": "team.founded", "v": 1, "slug": "labs"})
    assert (event.team, event.v) == ("labs", 2)


@pytest.mark.parametrize("fields", [{"type": "team.founded", "v": 2, "team": "x"}, {"type": "team.flew", "v": 1}])
def test_an_event_from_a_newer_release_is_never_skipped(fields):
    with pytest.raises(Damaged, match="newer sisobus"):
        decode_one(fields)
