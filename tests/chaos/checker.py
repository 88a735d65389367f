"""Holds what clients were told against the logs and the panes' own records. It imports nothing of the product."""

import json
from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

_ALWAYS_STORED = ("send", "add", "claim", "finish", "spawn", "resume", "close")
"""An ack or a park can succeed with nothing left to do."""
_REFUSED_AFTER_STORING = ("spawn_failed", "not_parked", "dead_letter")
_FAIR_REFUSALS = (
    *_REFUSED_AFTER_STORING,
    *("unknown_recipient", "unknown_agent", "agent_running", "not_resumable", "bad_token"),
    *("task_already_claimed", "task_ended", "unknown_dead_letter"),
)
"""What clients that race each other can be told. No fault excuses another, such as that the log is damaged."""


class Violation(NamedTuple):
    kind: str
    detail: str


class Log:
    def __init__(self, entries):
        self.entries = entries
        self.events = [json.loads(entry.text) | {"body": entry.body} for entry in entries]
        self.by_type, self.by_key, self.by_text = defaultdict(list), defaultdict(list), defaultdict(list)
        for event in self.events:
            event["id"] = f"m{event['seq']}-{event['commit']}"
            self.by_type[event["type"]].append(event)
            if "key" in event:
                self.by_key[event["key"]].append(event)
        self.mail = {event["id"]: event for event in self.events if "to" in event and "size" in event}
        for event in self.by_type["message.stored"]:
            if "origin" not in event:
                self.by_text[event["body"]].append(event)

    def settled(self, type):
        """For each agent and message, the first event of this type that names it."""
        events = reversed(self.by_type[type])
        return {(event["agent"], seq): event for event in events for seq in event["messages"]}

    def mail_for(self, name):
        return [mail for mail in self.mail.values() if name in mail.get("recipients", [mail["to"]])]


def check(evidence):
    logs = {team: Log(entries) for team, entries in evidence.logs.items()}
    found = []
    for team, log in logs.items():
        told = [row for row in evidence.told if row["team"] == team]
        lives = [life for life in evidence.lives if life.team == team]
        parts = (
            _integrity(log),
            _writes(log, told),
            _sends(log, told),
            _real_time(log, told),
            _tasks(log, told),
            _bounces(log, told),
            _alarms(log),
            _pulls(log, told),
            _lives(log, lives),
            _panes(log, lives),
            _forwards(team, logs),
            _replay(evidence.replays.get(team)),
        )
        found += [Violation(kind, f"{team}: {detail}") for part in parts for kind, detail in part]
    return found


def _acknowledged(told, *dids):
    return [row for row in told if row["outcome"] == "acknowledged" and row["did"] in dids]


def _integrity(log):
    for seq, (entry, event) in enumerate(zip(log.entries, log.events, strict=True), 1):
        if entry.crc != f"{crc32(entry.text.encode()):08x} {crc32(entry.body.encode()):08x}":
            yield "damaged", f"entry {entry.id} does not match its checksum"
        if (entry.id, event["seq"]) != (f"{seq}-0", seq):
            yield "damaged", f"entry {entry.id} stands where event {seq} should"
            return


def _writes(log, told):
    for key, events in log.by_key.items():
        if len(events) > len({event["actor"] for event in events}):
            yield "stored twice", f"the key {key} is on events {[event['seq'] for event in events]}"
    for row in _acknowledged(told, *_ALWAYS_STORED):
        if row["key"] not in log.by_key:
            yield "lost", f"the {row['did']} {row['key']} was acknowledged, and is not in the log"
    asked = Counter(row["key"] for row in told)
    for row in told:
        if row["outcome"] == "failed":
            yield "internal error", f"the {row['did']} {row['key']}: {row['message']}"
        if row["outcome"] == "refused" and row["error"] not in _FAIR_REFUSALS:
            yield "wrongly refused", f"the {row['did']} {row['key']} got {row['error']}: {row['message']}"
        # A refusal speaks only for its own request. An earlier one under that key may have got through.
        only_request = row["outcome"] == "refused" and row["tries"] == 1 and asked[row["key"]] == 1
        if only_request and row["error"] not in _REFUSED_AFTER_STORING and row["key"] in log.by_key:
            yield "stored though refused", f"the {row['did']} {row['key']} got {row['error']}"


def _sends(log, told):
    for events in log.by_text.values():
        if len(events) > 1:
            yield "stored twice", f"{events[0]['body'][:40]!r} is in events {[event['seq'] for event in events]}"
    for row in (row for row in told if row["did"] == "send"):
        stored = [log.by_text[text][0] for text in row["texts"] if text in log.by_text]
        if row["outcome"] == "acknowledged":
            expected = list(zip(row["ids"], row["to"], row["texts"], strict=True))
            if [(event["id"], event["to"], event["body"]) for event in stored] != expected:
                yield "lost", f"{row['key']} was told {row['ids']}, but the log has {[one['id'] for one in stored]}"
        seqs = [event["seq"] for event in stored]
        if seqs and seqs != list(range(seqs[0], seqs[0] + len(row["texts"]))):
            yield "torn batch", f"the {len(row['texts'])} messages of {row['key']} are events {seqs}"


def _real_time(log, told):
    """A write comes after every write that had been acknowledged, to anyone, when it was first asked for."""
    moments, asked = [], set()
    for row in sorted((row for row in told if row["key"] in log.by_key), key=lambda row: row["began"]):
        seq = log.by_key[row["key"]][0]["seq"]
        if row["key"] not in asked:
            moments.append((row["began"], False, seq, row["key"]))
        if row["outcome"] == "acknowledged":
            moments.append((row["ended"], True, seq, row["key"]))
        asked.add(row["key"])
    latest = (0, "")
    for _, is_answer, seq, key in sorted(moments):
        if is_answer:
            latest = max(latest, (seq, key))
        elif seq < latest[0]:
            yield "reordered", f"{key} (event {seq}) was asked for after {latest[1]} (event {latest[0]}) was answered"


def _tasks(log, told):
    for row in _acknowledged(told, "add", "claim", "finish"):
        if any(event.get("task") != row["task"] for event in log.by_key.get(row["key"], ())):
            yield "lost", f"{row['key']} was told of task {row['task']}, and the log has it under another"
    for task, times in Counter(row["task"] for row in _acknowledged(told, "claim")).items():
        if times > 1:
            yield "claimed twice", f"{times} agents were told that they have task {task}"


def _bounces(log, told):
    """A bounce excuses a message from arriving, so each must follow from a close that a client asked for."""
    closes = {row["key"] for row in told if row["did"] == "close"}
    asked = {event["seq"] for event in log.by_type["agent.closed"] if event.get("key") in closes}
    for event in log.by_type["message.bounced"]:
        if event.get("cause") not in asked:
            yield "bounced", f"event {event['seq']} gave up mail for {event['agent']}, whom nobody closed"


def _alarms(log):
    """Either something acknowledged is gone, or the operator was paged for nothing."""
    notices = [event for event in log.by_type["notice.issued"] if "with another history" in event["body"]]
    for event in log.by_type["log.doubted"] + notices:
        yield "went back", f"event {event['seq']} says that the log has lost what the hub had seen"


def _delivered(log, name, arrivals, in_order=True):
    """For the ids and texts that reached one recipient, in the order in which they did."""
    owed = {mail["id"]: mail for mail in log.mail_for(name)}
    for id, text in arrivals:
        if id not in owed:
            yield "phantom", f"{name} got {id}, which the log does not have for it"
        elif owed[id]["body"].removesuffix("\n") != text.removesuffix("\n"):
            yield "garbled", f"{name} got {id} with another text: {text[:60]!r}"
    seen, bounced = dict.fromkeys(id for id, _ in arrivals), log.settled("message.bounced")
    for id, mail in owed.items():
        if id not in seen and (name, mail["seq"]) not in bounced and not mail.get("quiet"):
            yield "undelivered", f"{id} never reached {name}"
    if in_order:
        yield from _in_order(name, [owed[id] for id in seen if id in owed])


def _in_order(name, mails):
    for urgent in (False, True):
        for earlier, later in pairwise(mail for mail in mails if mail.get("urgent", False) == urgent):
            if later["seq"] < earlier["seq"]:
                yield "reordered", f"{name} got {later['id']} after {earlier['id']}"


def _pulls(log, told):
    received = log.settled("message.received")
    for name in sorted({row["client"] for row in told if row["did"] == "read"}):
        own = _acknowledged([row for row in told if row["client"] == name], "read", "ack")
        arrivals, acked = [], set()
        for row in own:
            if row["did"] == "ack":
                acked.update(row["ids"])
                continue
            arrivals += zip(row["ids"], row["texts"], strict=True)
            for id in acked.intersection(row["ids"]):
                yield "repeated after its receipt", f"{name} read {id} again after its ack was acknowledged"
        for id in acked:
            if id not in log.mail or (name, log.mail[id]["seq"]) not in received:
                yield "lost", f"{name}'s ack of {id} was acknowledged, and is not in the log"
        # Mail that was taken is hidden for a while, and later mail passes it.
        yield from _delivered(log, name, arrivals, in_order=not any(row.get("take") for row in own))


def _lives(log, lives):
    requested = {event["id"]: event for event in log.by_type["spawn.requested"]}
    for id, times in Counter(life.id for life in lives).items():
        if times > 1:
            yield "spawned twice", f"the life {id} started {times} times"
    for life in lives:
        if not life.alone:
            yield "two lives at once", f"{life.agent} started as {life.id} while another life of it ran"
        if life.id not in requested or requested[life.id]["agent"] != life.agent:
            yield "phantom", f"{life.agent} started as {life.id}, which the log does not have for it"


def _panes(log, lives):
    received = log.settled("message.received")
    began = {event["id"]: event["seq"] for event in log.by_type["spawn.requested"]}
    for name in sorted({event["agent"] for event in log.by_type["spawn.requested"]} | {one.agent for one in lives}):
        own = [life for life in lives if life.agent == name]
        yield from _delivered(log, name, [(one.id, one.text) for life in own for one in life.arrivals])
        seen = set()
        for life in own:
            here = {}
            for arrival in life.arrivals:
                id = arrival.id
                if id in seen and not arrival.marked:
                    yield "unmarked repeat", f"{name} got {id} again in the life {life.id}"
                if id in here and here[id].typed:
                    yield "typed twice", f"{name} got {id} again in the life {life.id}, which had it typed"
                receipt = received.get((name, log.mail[id]["seq"])) if id in log.mail else None
                if receipt and receipt["seq"] < began.get(life.id, 0):
                    yield "repeated after its receipt", f"{name} got {id} in the later life {life.id}"
                seen.add(id)
                here.setdefault(id, arrival)
            yield from _in_order(f"the life {life.id} of {name}", [log.mail[id] for id in here if id in log.mail])
            for scrap in life.scraps:
                yield "garbled", f"the life {life.id} of {name} got what is no whole message: {scrap[:60]!r}"


def _forwards(team, logs):
    for other, log in logs.items():
        copies = [event for event in log.mail.values() if "origin" in event and event["from"] == f"{team}/zero"]
        for origin, times in Counter(copy["origin"] for copy in copies).items():
            if times > 1:
                yield "stored twice", f"{origin} was copied to {other} {times} times"
        yield from _delivered(logs[team], f"{other}/zero", [(copy["origin"], copy["body"]) for copy in copies])


def _replay(replay):
    if replay is not None and not replay.get("matched"):
        yield "digest", f"the hub's state is not that of a replay: {replay}"
