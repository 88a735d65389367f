"""Questions to the index. Each leaves out what the caller may not read before it counts to its limit."""

import sqlite3
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from sisobus.domain.names import EVERYONE
from sisobus.domain.search.commands import ListThreads, Search
from sisobus.domain.search.reading import Sight
from sisobus.domain.search.words import Phrase, Query
from sisobus.store.search.tables import ANYONE, ECHO, LAST_PLACE, place_of, tag

Sized = tuple[int, int]
"""An event's seq and the bytes of its body."""


class Summary(Struct, frozen=True):
    thread: str
    first: Sized
    last: Sized
    count: int
    members: list[str]


def _phrase(phrase: Phrase) -> str:
    return f'"{" ".join(phrase.words)}"' + "*" * phrase.prefix  # A folded word has no quote.


def _any(terms: Iterable[str]) -> str:
    return f"({' OR '.join(terms)})"


def matches(search: Search, query: Query, sight: Sight, upto: int, db: sqlite3.Connection) -> list[tuple[int, Sized]]:
    """Places from `upto` down: one more than the limit, if there are that many."""
    wanted, unwanted = list(map(_phrase, query.wanted)), list(map(_phrase, query.unwanted))
    if sight.name is not None:
        wanted.append(_any(tag("r", name) for name in (sight.name, *[EVERYONE] * sight.in_team)))
    if search.kinds:
        wanted.append(_any(tag("k", kind) for kind in search.kinds))
    if search.agent is not None:
        wanted.append(tag("a", search.agent))
    if not search.kinds or "intent" in search.kinds:
        unwanted.append(ECHO)
    expression = f"({' AND '.join(wanted)})" + (f" NOT {_any(unwanted)}" if unwanted else "")
    rows = db.execute(
        "SELECT place, seq, size FROM words CROSS JOIN texts ON place = words.rowid "
        "WHERE words MATCH ? AND words.rowid >= ? AND words.rowid <= ? AND (shared OR seq > ?) "
        "ORDER BY words.rowid DESC LIMIT ?",
        (
            expression,
            place_of(search.since) if search.since else 0,
            min(upto, place_of(search.until, -1) if search.until else LAST_PLACE),
            sight.after,
            search.limit + 1,
        ),
    )
    return [(place, (seq, size)) for place, seq, size in rows]


def posts(thread: str, sight: Sight, before: int | None, limit: int, db: sqlite3.Connection) -> list[Sized]:
    """Newest first."""
    parties = [(sight.name or ANYONE, sight.after), *[(EVERYONE, 0)] * (sight.name is not None and sight.in_team)]
    select = (
        "SELECT seq, size FROM posts WHERE party = ? AND thread = ? AND seq > ? AND seq < ? ORDER BY seq DESC LIMIT ?"
    )
    upto = LAST_PLACE if before is None else before
    rows = {row for party, after in parties for row in db.execute(select, (party, thread, after, upto, limit))}
    return sorted(rows, reverse=True)[:limit]


def summaries(query: ListThreads, sight: Sight, db: sqlite3.Connection) -> list[Summary]:
    """Most recently active first: one more than the limit, if there are that many."""
    party, found = sight.name or ANYONE, list[Summary]()
    member = "" if query.agent is None else msgspec.json.encode(query.agent).decode()
    rows = db.execute(
        "SELECT thread, first, last, count, members FROM threads "
        "WHERE party = ? AND last > ? AND last < ? AND instr(members, ?) ORDER BY last DESC",
        (party, sight.after, LAST_PLACE if query.before is None else query.before, member),
    )
    own = "FROM posts WHERE party = ? AND thread = ? AND seq"
    for thread, first, last, count, latest in rows:
        members = sorted(name for name, seq in msgspec.json.decode(latest).items() if seq > sight.after)
        if query.agent not in (None, *members):
            continue
        if first <= sight.after:  # A namesake was in it too.
            first, count = db.execute(f"SELECT min(seq), count(*) {own} > ?", (party, thread, sight.after)).fetchone()
        ends = [db.execute(f"SELECT seq, size {own} = ?", (party, thread, seq)).fetchone() for seq in (first, last)]
        found.append(Summary(thread, ends[0], ends[1], count, members))
        if len(found) > query.limit:
            break
    return found
