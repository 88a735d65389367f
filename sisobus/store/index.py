"""The history index: for each search term, the seqs of the events that have it.

It holds no text and no truth, only where to look in the log. New events are indexed in memory and
go to SQLite in bulk, a row per term, together with the position that they reach.
"""

import asyncio
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from sisobus.domain.event import Event
from sisobus.domain.state import FOLD_VERSION, Head

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
DROP TABLE IF EXISTS postings;
DROP TABLE IF EXISTS position;
CREATE TABLE postings (term TEXT, upto INTEGER, seqs TEXT, PRIMARY KEY (term, upto)) WITHOUT ROWID;
CREATE TABLE position (seq INTEGER, commit_id TEXT);
INSERT INTO position VALUES (0, '');
PRAGMA user_version = {FOLD_VERSION};
COMMIT;
"""

# An agent's name or an event's type is a term as it stands: only a type has a dot, and neither has a
# space. A message's seq is the term for the events on its trail, and is marked when it is stored.
Term = str | int


def key_term(actor: str, key: str) -> str:
    return f"{actor} {key}"


def _stored(term: Term) -> str:
    return term if isinstance(term, str) else f"#{term}"


def remove_database(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


class Index:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.pending_events = 0
        self._pending: defaultdict[Term, list[int]] = defaultdict(list)
        self._flushing: dict[Term, list[int]] = {}
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._db = sqlite3.connect(path)
        try:
            current = self._db.execute("PRAGMA user_version").fetchone()[0] == FOLD_VERSION
            self.head = Head(*self._db.execute("SELECT seq, commit_id FROM position").fetchone())
        except sqlite3.DatabaseError:
            current = False
        if not current:
            self.clear()

    def clear(self) -> None:
        self.discard()
        self._db = sqlite3.connect(self.path)
        self._db.executescript(_SCHEMA)
        self.head, self.pending_events = Head(), 0
        self._pending.clear()

    def discard(self) -> None:
        self.close()
        remove_database(self.path)

    def close(self) -> None:
        self._db.close()

    def add(self, events: Sequence[Event]) -> None:
        pending = self._pending
        for event in events:
            seq = event.seq
            pending[event.__struct_config__.tag].append(seq)  # type: ignore[index]
            pending[event.actor].append(seq)
            for name in event.concerns():
                pending[name].append(seq)
            for message in event.refers_to():
                pending[message].append(seq)
            if event.marked:
                for mark in event.marks():
                    pending[mark].append(seq)
            if event.key is not None:
                pending[key_term(event.actor, event.key)].append(seq)
        if events:
            self.head = Head(events[-1].seq, events[-1].commit)
            self.pending_events += len(events)

    def find(self, term: Term, after: int = 0, limit: int = 1 << 62) -> list[int]:
        seqs: set[int] = set()
        query = "SELECT seqs FROM postings WHERE term = ? AND upto > ? ORDER BY upto"
        with closing(self._db.execute(query, (_stored(term), after))) as rows:
            for (row,) in rows:
                seqs.update(seq for seq in msgspec.json.decode(row) if seq > after)
                if len(seqs) >= limit:
                    break
        for held in (self._flushing, self._pending):
            if term in held:
                seqs.update(seq for seq in held[term] if seq > after)
        return sorted(seqs)[:limit]

    async def flush(self) -> None:
        """Write what is pending. Lookups and additions go on meanwhile; another flush must not."""
        if not self.pending_events:
            return
        head, events = self.head, self.pending_events
        self._flushing, self._pending, self.pending_events = self._pending, defaultdict(list), 0
        try:
            postings = msgspec.json.encode({_stored(term): seqs for term, seqs in self._flushing.items()})
            await asyncio.to_thread(self._write, postings.decode(), head)
        except BaseException:
            for term, seqs in self._flushing.items():
                self._pending[term][:0] = seqs
            self.pending_events += events
            raise
        finally:
            self._flushing = {}

    def _write(self, postings: str, head: Head) -> None:
        # One statement does all the rows, so this thread does not keep taking the interpreter from the hub.
        with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=rw", uri=True)) as db, db:
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("INSERT OR REPLACE INTO postings SELECT key, ?, value FROM json_each(?)", (head.seq, postings))
            db.execute("UPDATE position SET seq = ?, commit_id = ?", (head.seq, head.commit))
