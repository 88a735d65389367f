"""The index's file, and adding events to it. It holds no text, only words and where to look in the log.

Each use opens the file anew, so it can be deleted at any time.
"""

import sqlite3
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from sisobus.domain.event import EPOCH, Record
from sisobus.domain.messages.events import Mail
from sisobus.domain.names import BUS, EVERYONE, OPERATOR
from sisobus.domain.search.reading import audience
from sisobus.domain.search.texts import pair, text_of, thread_of
from sisobus.domain.search.words import composed, folded
from sisobus.domain.state import FOLD_VERSION, Head
from sisobus.store.index import remove_database

FORMAT = 1
"""Raise it when the tables, `folded`, `text_of` or `audience` change."""
_VERSION = zlib.crc32(f"{FORMAT} {FOLD_VERSION} {unicodedata.unidata_version}".encode()) >> 1

ANYONE = ""
"""The party that has every message, for those who read everything."""
NO_PARTIES = frozenset({OPERATOR, BUS})
"""The one reads as `ANYONE`, and the other never reads."""
ECHO = "§echo"
SEQ_BITS = 21
LAST_PLACE = (1 << 63) - 1
_MILLISECOND = timedelta(milliseconds=1)

# Text comes folded, and the `ascii` tokenizer only parts it at the spaces. A party is a name that may read a message.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE VIRTUAL TABLE words USING fts5(text, content = '', columnsize = 0, tokenize = 'ascii');
CREATE TABLE texts (place INTEGER PRIMARY KEY, seq INTEGER, size INTEGER, shared INTEGER);
CREATE TABLE posts (party TEXT, thread TEXT, seq INTEGER, size INTEGER, PRIMARY KEY (party, thread, seq)) WITHOUT ROWID;
CREATE TABLE threads (
    party TEXT, last INTEGER, thread TEXT, first INTEGER, count INTEGER, members TEXT,
    PRIMARY KEY (party, last), UNIQUE (party, thread)
) WITHOUT ROWID;
CREATE TABLE position (seq INTEGER, commit_id TEXT);
INSERT INTO position VALUES (0, '');
PRAGMA user_version = {_VERSION};
COMMIT;
"""

_ADD_TO_THREAD = """
INSERT INTO threads VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (party, thread) DO UPDATE
SET last = excluded.last, count = count + excluded.count, members = json_patch(members, excluded.members)
"""


def tag(what: str, name: str) -> str:
    """A word that no folded text has. Filters are words too, so FTS5 applies them as it searches."""
    return f"§{what}{name.encode().hex()}"


def place_of(at: datetime, seq: int = 0) -> int:
    """A text's rowid: its millisecond, then the end of its seq. So FTS5's own order and ranges are those of time."""
    millisecond = max(0, min((at.replace(tzinfo=at.tzinfo or UTC) - EPOCH) // _MILLISECOND, LAST_PLACE >> SEQ_BITS))
    return (millisecond << SEQ_BITS) + seq % (1 << SEQ_BITS)


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, check_same_thread=False)) as db:
        db.execute("PRAGMA synchronous = NORMAL")
        yield db


def create(path: Path) -> None:
    remove_database(path)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(_SCHEMA)


def position_in(db: sqlite3.Connection) -> Head:
    return Head(*db.execute("SELECT seq, commit_id FROM position").fetchone())


def position(path: Path) -> Head | None:
    """How far it has got, if it is there and of this release."""
    if not path.exists():
        return None
    with opened(path) as db:
        return position_in(db) if db.execute("PRAGMA user_version").fetchone()[0] == _VERSION else None


class _Summary(msgspec.Struct, gc=False):
    first: int
    last: int = 0
    count: int = 0
    members: dict[str, int] = {}
    """With the seq of each one's latest message."""


def add(path: Path, after: Head, records: Sequence[Record]) -> bool:
    """Add the events that follow `after`. False if the index has moved from there, as by a dead hub's filler."""
    texts, posts = list[tuple[int, int, int, bool, str]](), list[tuple[str, str, int, int]]()
    threads: dict[tuple[str, str], _Summary] = {}
    for event, body in records:
        seq, size, readers = event.seq, len(body), audience(event) if body else ()
        if text := text_of(event, body):
            tags = [tag("k", text.kind), *[tag("r", name) for name in readers], *[ECHO] * text.echo]
            tags += [tag("a", name) for name in (text.sender, *(text.recipients or [text.to or ""])) if name]
            words = " ".join([folded(composed(text.words)), *tags])
            texts.append((place_of(text.at, seq), seq, size, EVERYONE in readers, words))
        if isinstance(event, Mail) and (thread := thread_of(event)):
            posts.append((ANYONE, pair(event.sender, event.to), seq, size))
            for party in {ANYONE, *readers} - NO_PARTIES:
                posts.append((party, thread, seq, size))
                summary = threads.get((party, thread)) or threads.setdefault((party, thread), _Summary(seq))
                summary.last = summary.members[event.sender] = summary.members[event.to] = seq
                summary.count += 1
    texts.sort()  # FTS5 starts a new segment whenever a rowid goes down.
    summaries = [
        (party, one.last, thread, one.first, one.count, msgspec.json.encode(one.members).decode())
        for (party, thread), one in threads.items()
    ]
    with opened(path) as db, db:
        db.execute("BEGIN IMMEDIATE")
        if position_in(db) != after:
            return False
        db.executemany("INSERT OR REPLACE INTO texts VALUES (?, ?, ?, ?)", [row[:4] for row in texts])
        db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", [(row[0], row[4]) for row in texts])
        db.executemany("INSERT INTO posts VALUES (?, ?, ?, ?)", posts)
        db.executemany(_ADD_TO_THREAD, summaries)
        db.execute("UPDATE position SET seq = ?, commit_id = ?", (records[-1][0].seq, records[-1][0].commit))
    return True
