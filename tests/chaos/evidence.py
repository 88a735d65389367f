"""What the checker goes by, read without any of the product's code."""

import gzip
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

_ENVELOPE = re.compile(r"\[sisobus (m\d+-\w+) ([^\n]*)\]\n(.*?)\n\[sisobus end \1\](?:\n|\Z)", re.DOTALL)


@dataclass
class Entry:
    id: str
    text: str
    body: str
    crc: str
    archived: bool = False


@dataclass
class Arrival:
    id: str
    text: str
    marked: bool = False
    """Its header says that it is possibly a repeat."""
    typed: bool = True


@dataclass
class Life:
    team: str
    agent: str
    id: str
    alone: bool = True
    """No other life of its name was running when it started."""
    arrivals: list[Arrival] = field(default_factory=list)
    scraps: list[str] = field(default_factory=list)
    """What it was given that is no whole message."""
    host: str = ""


@dataclass
class Evidence:
    told: list[dict]
    """A row for each command of a client, with its outcome."""
    lives: list[Life]
    logs: dict[str, list[Entry]]
    replays: dict[str, dict] = field(default_factory=dict)


def rows(data):
    """A last line with no end is still being written."""
    return [json.loads(line) for line in data.split(b"\n")[:-1]]


def _sealed(path):
    """The event's own bytes are cut out of each line, since the checksum is of those."""
    for line in gzip.decompress(path.read_bytes()).decode().split("\n"):
        if line.startswith(opening := '{"event":'):
            event, end = json.JSONDecoder().raw_decode(line, len(opening))
            row = json.loads(line)
            yield Entry(f"{event['seq']}-0", line[len(opening) : end], row["body"], row["crc"], archived=True)


def read_log(server, archive, team):
    """What Redis holds, after what only the files hold that its newest `archive.sealed` lists."""
    names = (b"event", b"body", b"crc")
    held = server.xrange(f"sisobus:{{{team}}}:log")
    entries = [Entry(id.decode(), *[fields[name].decode() for name in names]) for id, fields in held]
    seals = [json.loads(entry.text) for entry in entries if entry.text.startswith('{"type":"archive.sealed"')]
    if not seals:
        return entries
    floor, files = _seq(entries[0]), [archive / seals[-1]["shelf"] / file["name"] for file in seals[-1]["files"]]
    return [entry for path in files for entry in _sealed(path) if _seq(entry) < floor] + entries


def _seq(entry):
    return int(entry.id.partition("-")[0])


def _submissions(data):
    """Each text, and whether it was typed: from the stand-in's record or the lookalike's transcript."""
    for line in data.split(b"\n")[:-1]:
        try:
            row = json.loads(line)
        except ValueError:
            continue  # The life was killed in writing it, so it never acted on it either.
        if "text" in row:
            yield row["text"], True
        elif row["type"] == "user":
            yield row["message"]["content"], row["origin"]["kind"] == "human"


def read_lives(panes):
    lives = []
    for path in sorted(Path(panes).glob("*/*/starts.jsonl")):
        starts, folder = rows(path.read_bytes()), path.parent
        record = folder / starts[0]["record"] if starts else None
        data = record.read_bytes() if record and record.exists() else b""
        for start, end in zip(starts, [*[start["offset"] for start in starts[1:]], len(data)], strict=False):
            id = "m" + start["life"].rpartition(".")[2]  # That of the event which began it.
            lives.append(life := Life(folder.parent.name, folder.name, id, start["alone"], host=start["host"]))
            for text, typed in _submissions(data[start["offset"] : end]):
                for id, header, body in _ENVELOPE.findall(text):
                    life.arrivals.append(Arrival(id, body, header.endswith(", possibly a repeat"), typed))
                if scrap := _ENVELOPE.sub("", text):
                    life.scraps.append(scrap)
    return lives


def gather(folder, server, archive, teams):
    """The logs come last, so that they hold whatever a client or a pane has heard of."""
    told, lives = rows((folder / "told.jsonl").read_bytes()), read_lives(folder / "panes")
    return Evidence(told, lives, {team: read_log(server, archive, team) for team in teams})
