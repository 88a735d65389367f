"""The cost of any set of transcripts. What has been counted is kept in SQLite, so memory stays flat and a second
count reads only what is new. That file holds no text, and can be deleted."""

import os
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from importlib.util import find_spec

import msgspec
from msgspec import Struct, field
from msgspec.structs import astuple

from sisobus.domain.usage.spend import Spend, total
from sisobus.transcripts import files
from sisobus.transcripts.files import Transcript
from sisobus.transcripts.prices import PriceList
from sisobus.transcripts.reader import Found, fingerprint

KEPT = 8
"""Files, one for each set of paths that was asked about."""
BATCH_REQUESTS = 2000

_SCHEMA = """
CREATE TABLE IF NOT EXISTS requests (key TEXT PRIMARY KEY, spend TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, size INTEGER, changed INTEGER, thread TEXT, parent TEXT,
    unfinished INTEGER, reader BLOB);
CREATE TABLE IF NOT EXISTS totals (totals BLOB);
"""
_encode = msgspec.msgpack.encode

Progress = Callable[[int, int], None]
"""Told of the bytes in one piece, and of all that are to be read."""


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


class Totals(Struct):
    models: dict[str, Spend] = {}
    unknown: dict[str, int] = {}
    unreadable: int = 0
    prices: PriceList = field(default_factory=PriceList)


class Tally(Struct):
    totals: Totals
    files: int
    skipped: list[str]


class _Row(Struct):
    size: int
    changed: int
    thread: str
    parent: str
    unfinished: bool


class _Count:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._rows = {
            os.fsdecode(path): _Row(*row)
            for path, *row in db.execute("SELECT path, size, changed, thread, parent, unfinished FROM files")
        }
        stored = db.execute("SELECT totals FROM totals").fetchone()
        self._totals = msgspec.msgpack.decode(stored[0], type=Totals) if stored else Totals()

    def _stored(self, path: str) -> Transcript:
        [[reader]] = self._db.execute("SELECT reader FROM files WHERE path = ?", (os.fsencode(path),))
        return msgspec.structs.replace(msgspec.msgpack.decode(reader, type=Transcript), path=path)

    def _can_go_on(self, listed: dict[str, os.stat_result], due: dict[str, Transcript | None]) -> bool:
        """What a file has added cannot be taken back, since a fork may have it too."""
        parents = {row.parent for row in self._rows.values() if row.parent}
        return self._rows.keys() <= listed.keys() and all(
            one.reader.fits(path) if path in self._rows else one.thread not in parents
            for path, one in due.items()
            if one
        )

    def run(self, paths: list[str], progress: Progress) -> Tally:
        listed, rows = files.listing(paths), self._rows
        due = {
            path: self._stored(path) if row else files.recognise(path)
            for path, facts in listed.items()
            if not (row := rows.get(path)) or (row.size, row.changed) != (facts.st_size, facts.st_ctime_ns)
        }
        if not self._can_go_on(listed, due):
            for table in ("requests", "files", "totals"):
                self._db.execute(f"DELETE FROM {table}")
            return _Count(self._db).run(paths, progress)
        skipped = [path for path, one in due.items() if not one]
        files.check_found(paths, len(listed) - len(skipped), skipped)
        threads, found = {row.thread: path for path, row in rows.items() if row.thread}, Found()
        whole = sum(listed[path].st_size - one.reader.offset for path, one in due.items() if one)
        for path in [one.path for one in files.parents_first(list(filter(None, due.values())))]:
            one = due.pop(path)  # So that its reader's memory is freed after it.
            assert one is not None
            if one.parent in threads and not one.reader.offset:
                one.descend_from(self._stored(threads[one.parent]))
            for size in one.reader.read(path, found):
                progress(size, whole)
                if len(found.requests) >= BATCH_REQUESTS:
                    self._add(found)
            self._keep(one, listed[path])
            threads |= {one.thread: path} if one.thread else {}
        if whole:
            self._add(found)
            self._totals.unknown = dict(found.unknown + Counter(self._totals.unknown))
            self._totals.unreadable += found.unreadable
            self._db.execute("INSERT OR REPLACE INTO totals (rowid, totals) VALUES (1, ?)", (_encode(self._totals),))
        self._totals.unreadable += sum(row.unfinished for row in rows.values())
        return Tally(self._totals, len(rows), skipped)

    def _keep(self, one: Transcript, facts: os.stat_result) -> None:
        row = self._rows[one.path] = _Row(
            facts.st_size, facts.st_ctime_ns, one.thread, one.parent, one.reader.unfinished
        )
        values = os.fsencode(one.path), *astuple(row), _encode(msgspec.structs.replace(one, path=""))
        self._db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def _add(self, found: Found) -> None:
        """Each statement takes the whole batch as JSON, since binding row by row would double the time."""
        query = "SELECT requests.key, spend FROM json_each(?) AS asked JOIN requests ON requests.key = asked.value"
        rows = self._db.execute(query, (_json(list(found.requests)),))
        counted, price = {key: Spend(*msgspec.json.decode(spend)) for key, spend in rows}, self._totals.prices.spend
        news, by_model = {}, defaultdict[str, list[Spend]](list)
        for key, request in found.requests.items():
            if more := (spend := price(request)).beyond(counted.get(key)):
                by_model[request.model].append(more)
                news[key] = astuple(spend)
        for model, spends in by_model.items():
            self._totals.models.setdefault(model, Spend()).add(total(spends))
        self._db.execute(
            "INSERT OR REPLACE INTO requests SELECT key, value FROM json_each(?) ORDER BY key", (_json(news),)
        )
        found.requests.clear()


def _count(database: str, paths: list[str], progress: Progress) -> Tally:
    with closing(sqlite3.connect(database, timeout=1, isolation_level=None)) as db:
        db.executescript(f"PRAGMA synchronous = NORMAL; PRAGMA cache_size = -4000; BEGIN IMMEDIATE; {_SCHEMA}")
        with files.reading():
            tally = _Count(db).run(paths, progress)
        db.execute("COMMIT")
        return tally


def _database(folder: str, paths: list[str]) -> str:
    """Another release of ours, or of the prices, gets another file."""
    prices = find_spec("genai_prices")
    code = [os.path.dirname(__file__), prices.origin if prices else None]
    name = fingerprint(
        sorted({os.fsencode(os.path.abspath(path)) for path in paths}),
        [os.stat(path).st_mtime_ns for path in code if path],
    )
    if not os.path.exists(database := os.path.join(folder, f"{name}.sqlite")):
        os.makedirs(folder, mode=0o700, exist_ok=True)
        for old in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime)[KEPT - 1 :]:
            if old.name.endswith(".sqlite"):
                os.unlink(old)
    return database


def tally(paths: list[str], folder: str, progress: Progress = lambda size, whole: None) -> Tally:
    """If the folder cannot be used, or another count has the file, all is read into a temporary one."""
    with suppress(OSError, sqlite3.OperationalError):
        database = _database(folder, paths)
        try:
            return _count(database, paths, progress)
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            if not isinstance(error, sqlite3.OperationalError):
                os.unlink(database)  # It is damaged.
    return _count("", paths, progress)
