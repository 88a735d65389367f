"""Each kind of violation is put into a small sound history, and must be caught."""

import json
import subprocess
import sys
from zlib import crc32

import pytest

from tests.chaos import figures
from tests.chaos.checker import check
from tests.chaos.evidence import Arrival, Entry, Evidence, Life, read_lives
from tests.support.tools import ROOT


class History:
    """ada sends three messages to a pane, which needs two lives for them, a batch to a puller, and one across."""

    def __init__(self):
        self.events, self.told, self.matched = {"shop": [], "lab": []}, [], True
        first = self.write("spawn", "spawn.requested", agent="pane")["id"]
        self.one, self.two, self.three = (self.send("pane", text)[0] for text in ("one", "two", "three"))
        self.add("message.received", agent="pane", messages=[self.one["seq"]])
        second = self.write("spawn", "spawn.requested", agent="pane")["id"]
        self.lives = [
            Life("shop", "pane", first, arrivals=[arrival(self.one), arrival(self.two)]),
            Life("shop", "pane", second, arrivals=[arrival(self.two, marked=True), arrival(self.three)]),
        ]
        self.batch = self.send("puller", "a", "b")
        self.read = self.tell("read", client="puller", ids=ids(self.batch), texts=["a", "b"])
        self.tell("ack", client="puller", ids=ids(self.batch))
        self.ack = self.add("message.received", agent="puller", messages=[one["seq"] for one in self.batch])
        [self.across] = self.send("lab/zero", "hello")
        self.copy()
        self.write("claim", "task.assigned", task="t1")

    def add(self, type, team="shop", **fields):
        seq = len(self.events[team]) + 1
        event = {"type": type, "seq": seq, "commit": "c", "id": f"m{seq}-c", "actor": "ada", "body": ""} | fields
        self.events[team].append(event | {"at": "2027-01-01T09:00:00Z"})
        return self.events[team][-1]

    def tell(self, did, **facts):
        now = len(self.told) * 2
        row = {"client": "ada", "team": "shop", "did": did, "key": f"k{now}", "began": now, "ended": now + 1}
        self.told.append(row | {"outcome": "acknowledged", "tries": 1} | facts)
        return self.told[-1]

    def write(self, did, type, **fields):
        return self.add(type, key=self.tell(did, **fields)["key"], **fields)

    def mail(self, to, text, **fields):
        return self.add("message.stored", to=to, body=text, size=len(text), **{"from": "ada"} | fields)

    def send(self, to, *texts, **fields):
        mails = [self.mail(to, text, **fields) for text in texts]
        mails[0]["key"] = self.tell("send", to=[to] * len(texts), texts=list(texts), ids=ids(mails))["key"]
        return mails

    def copy(self):
        self.mail("zero", "hello", team="lab", origin=self.across["id"], **{"from": "shop/zero"})

    def evidence(self):
        logs = {team: list(map(entry, events)) for team, events in self.events.items()}
        return Evidence(self.told, self.lives, logs, {"shop": {"matched": self.matched}})


def ids(events):
    return [event["id"] for event in events]


def arrival(event, **how):
    return Arrival(event["id"], event["body"], **how)


def entry(event):
    text = json.dumps({name: value for name, value in event.items() if name not in ("body", "id", "crc")})
    crc = event.get("crc") or f"{crc32(text.encode()):08x} {crc32(event['body'].encode()):08x}"
    return Entry(f"{event['seq']}-0", text, event["body"], crc)


def kinds(history):
    return {violation.kind for violation in check(history.evidence())}


def half_a_batch(h):
    h.mail("operator", "x")
    h.tell("send", outcome="unknown", to=["operator"] * 2, texts=["x", "y"])


def a_late_write_before_an_early_one(h):
    first, second = h.told[1:3]
    first["began"], first["ended"] = second["ended"] + 0.1, second["ended"] + 0.2


def swapped_in_a_pane(h):
    h.lives[0].arrivals.reverse()


def swapped_for_a_puller(h):
    h.read["ids"].reverse()
    h.read["texts"].reverse()


def refused(h, error, **facts):
    return h.tell("add", outcome="refused", error=error, message="", **facts)


BREACHES = {
    "an acknowledged message is missing": (
        "lost",
        lambda h: h.tell("send", to=["pane"], texts=["four"], ids=["m99-c"]),
    ),
    "it is there under another id": ("lost", lambda h: h.told[1].update(ids=["m2-other"])),
    "an acknowledged spawn is missing": ("lost", lambda h: h.tell("spawn")),
    "an acknowledged ack is missing": ("lost", lambda h: h.ack.update(messages=[])),
    "a task has another id": ("lost", lambda h: h.told[-1].update(task="t2")),
    "a text is stored again": ("stored twice", lambda h: h.mail("operator", "one")),
    "a key is stored again": ("stored twice", lambda h: h.add("task.added", key=h.one["key"])),
    "mail is copied to the other team again": ("stored twice", lambda h: h.copy()),
    "a refused write is stored": (
        "stored though refused",
        lambda h: h.add("task.added", key=refused(h, "task_ended")["key"]),
    ),
    "a client is told of damage": ("wrongly refused", lambda h: refused(h, "log_damaged")),
    "a client gets a 500": ("internal error", lambda h: h.tell("add", outcome="failed", message="")),
    "half a batch is stored": ("torn batch", half_a_batch),
    "the log is against real time": ("reordered", a_late_write_before_an_early_one),
    "a pane gets mail out of order": ("reordered", swapped_in_a_pane),
    "a later life gets it out of order": ("reordered", lambda h: h.lives[1].arrivals.reverse()),
    "a puller gets it out of order": ("reordered", swapped_for_a_puller),
    "a pane misses a message": ("undelivered", lambda h: h.lives[1].arrivals.pop()),
    "a pane never started": ("undelivered", lambda h: h.lives.clear()),
    "a puller misses one": ("undelivered", lambda h: h.send("puller", "c")),
    "the other team misses one": ("undelivered", lambda h: h.events["lab"].clear()),
    "mail bounces with no close": ("bounced", lambda h: h.add("message.bounced", agent="pane", messages=[], cause=1)),
    "a repeat has no mark": ("unmarked repeat", lambda h: setattr(h.lives[1].arrivals[0], "marked", False)),
    "one life has it typed twice": ("typed twice", lambda h: h.lives[1].arrivals.append(arrival(h.three, marked=True))),
    "a new life gets received mail": (
        "repeated after its receipt",
        lambda h: h.lives[1].arrivals.insert(0, arrival(h.one, marked=True)),
    ),
    "a puller reads what it acked": (
        "repeated after its receipt",
        lambda h: h.tell("read", client="puller", ids=ids(h.batch), texts=["a", "b"]),
    ),
    "a pane gets what the log lacks": ("phantom", lambda h: h.lives[1].arrivals.append(Arrival("m99-c", "x"))),
    "a pane gets another's mail": ("phantom", lambda h: h.lives[1].arrivals.append(arrival(h.batch[0]))),
    "a life starts that the log lacks": ("phantom", lambda h: h.lives.append(Life("shop", "pane", "m99-c"))),
    "a pane gets another text": ("garbled", lambda h: setattr(h.lives[0].arrivals[0], "text", "on")),
    "a pane gets half a message": ("garbled", lambda h: h.lives[0].scraps.append("[sisobus m2")),
    "a life starts twice": ("spawned twice", lambda h: h.lives.append(Life("shop", "pane", h.lives[1].id))),
    "two lives overlap": ("two lives at once", lambda h: setattr(h.lives[1], "alone", False)),
    "two agents get one task": ("claimed twice", lambda h: h.write("claim", "task.assigned", task="t1")),
    "the log has a gap": ("damaged", lambda h: h.events["shop"].pop(4)),
    "a checksum is wrong": ("damaged", lambda h: h.one.update(crc="0 0")),
    "the hub finds the log behind": ("went back", lambda h: h.add("notice.issued", body="with another history")),
    "the replay differs": ("digest", lambda h: setattr(h, "matched", False)),
}


def test_a_sound_history_passes():
    assert kinds(History()) == set()


@pytest.mark.parametrize("breach", BREACHES)
def test_a_breach_is_caught_and_named(breach):
    kind, commit = BREACHES[breach]
    commit(history := History())
    assert kinds(history) == {kind}


def test_what_the_guarantees_allow_passes():
    h = History()
    h.tell("send", outcome="unknown", to=["pane"], texts=["never stored"])
    [normal], [urgent] = h.send("pane", "normal"), h.send("pane", "urgent", urgent=True)
    h.lives[1].arrivals += [arrival(urgent), arrival(normal, typed=False), arrival(normal, marked=True)]
    [late] = h.send("pane", "too late")
    closed = h.write("close", "agent.closed", agent="pane")
    h.add("message.bounced", agent="pane", messages=[late["seq"]], cause=closed["seq"])
    assert kinds(h) == set()


def test_a_run_that_wrote_little_or_had_nothing_in_doubt_falls_short():
    faults = [{"fault": "kill a hub", "hit": True, "began": 0, "ended": 1}] * 10
    short = figures.shortfalls(figures.count(History().evidence(), faults, []))
    assert {"acknowledged writes", "unknown outcomes", "acknowledged after a retry"} <= {s.split(":")[0] for s in short}


def test_a_pane_that_starts_beside_its_namesake_records_that(tmp_path):
    (folder := tmp_path / "shop" / "ada").mkdir(parents=True)
    typed = "[sisobus m5-c message from lin, possibly a repeat]\nhi\n[sisobus end m5-c]\n[sisobus m6-c message"

    def start(life):
        command = [sys.executable, "-I", "-S", ROOT / "tests/chaos/pane.py", "record", "/bin/sh", "-c", "echo; read x"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen(command, cwd=folder, env={"SISOBUS_LIFE": f"sisobus.x.shop.ada.{life}"}, **pipes)
        process.stdout.readline()
        return process

    with start("1-c"), start("2-c"):
        (folder / "record").write_text(json.dumps({"text": typed}) + "\n")
    with start("3-c"):
        lives = read_lives(tmp_path)
    assert [(life.id, life.alone) for life in lives] == [("m1-c", True), ("m2-c", False), ("m3-c", True)]
    assert [life.arrivals for life in lives] == [[], [Arrival("m5-c", "hi", marked=True)], []]
    assert lives[1].scraps == ["[sisobus m6-c message"]


def test_the_checker_needs_nothing_of_the_product():
    """With no site-packages, and the checkout's own package barred, any import of it would fail."""
    program = "import sys; sys.modules['sisobus'] = None; import tests.chaos.checker, tests.chaos.evidence"
    subprocess.run([sys.executable, "-S", "-c", f"{program}, tests.chaos.figures"], cwd=ROOT, check=True)
