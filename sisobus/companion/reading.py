"""From one file of a companion repo to an item, whether an export wrote it or a person did."""

import hashlib
import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from sisobus import kit
from sisobus.companion.entries import EARLIER
from sisobus.companion.markup import PRIVATE, unfenced
from sisobus.domain.companion.commands import PLANE_KEY, Item, ItemKind, Verdict
from sisobus.domain.errors import Refused
from sisobus.domain.intents.commands import WORDS_BYTES
from sisobus.domain.limits import text_too_large
from sisobus.domain.names import quoted

FILE_BYTES = 8 * WORDS_BYTES
"""A control character is written as six."""
_TIMES = ("at", "timestamp", "datetime", "date", "created", "created_at", "time")
_TIME = re.compile(
    r"(?<!\d)(?P<year>(?:19|20)\d\d)(?P<gap>[-_./]?)(?P<month>\d\d)(?P=gap)(?P<day>\d\d)"
    r"(?:[-_T ]?(?P<hour>[01]\d|2[0-3])(?P<tick>[-_.:h]?)(?P<minute>[0-5]\d)"
    r"(?:(?P=tick)(?P<second>[0-5]\d)(?![^\W_Z]))?)?(?!\d)"
)
_VERDICTS: dict[str, Verdict] = {
    **dict.fromkeys(("covered", "done", "completed", "complete", "closed", "resolved", "shipped"), "covered"),
    **dict.fromkeys(("dismissed", "dropped", "cancelled", "canceled", "rejected", "wontfix"), "dismissed"),
    **dict.fromkeys(("missed", "open", "pending", "todo"), "missed"),
    "chatter": "chatter",
}
_CARRIED = ("team", "from", "to", "job", "task", "outcome", "tasks", "by")


class Read(Struct):
    path: str
    item: Item
    names: list[str]
    """By which a brief or handoff may cite it."""
    cites: str = ""
    exported: bool = False
    undated: bool = False


def _bad(what: str) -> Refused:
    return Refused("bad_file", what)


def _facts(head: str) -> dict[str, str] | None:
    """None unless it is YAML of `key: value`. What is nested stays as it was written, and no alias is followed."""
    flat, depth, start = list[str](), 0, 0
    try:
        for event in yaml.parse(head, yaml.CBaseLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                if depth == 0 and not isinstance(event, yaml.MappingStartEvent):
                    return None
                start, depth = _index(event.start_mark) if depth == 1 else start, depth + 1
            elif isinstance(event, yaml.CollectionEndEvent) and (depth := depth - 1) == 1:
                flat.append(head[start : _index(event.end_mark)].strip())
            elif depth == 1 and isinstance(event, (yaml.ScalarEvent, yaml.AliasEvent)):
                flat.append(event.value if isinstance(event, yaml.ScalarEvent) else f"*{event.anchor}")
    except yaml.YAMLError:  # People write `title: Bug: the cart` and `from: @ada`.
        pairs = [re.fullmatch(r"([\w-]+):(.*)", line) for line in head.split("\n") if line.strip()]
        flat = [part.strip() for pair in filter(None, pairs) for part in pair.groups()] if all(pairs) else []
    facts = dict(zip(flat[::2], flat[1::2], strict=True))
    return facts if facts and len(facts) * 2 == len(flat) else None


def _index(mark: Any) -> int:
    return int(mark.index)


def _time_in(text: str, zone: tzinfo) -> datetime | None:
    for found in _TIME.finditer(text):
        with suppress(ValueError):
            numbers: list[Any] = [
                int(found[name] or 0) for name in ("year", "month", "day", "hour", "minute", "second")
            ]
            return datetime(*numbers).replace(tzinfo=zone)  # noqa: DTZ001
    return None


def _time_of(facts: dict[str, str], name: str, zone: tzinfo) -> datetime | None:
    """The front matter's, unless it gives only the day and the name also gives the time."""
    named = _time_in(name.rpartition("/")[2], zone) or _time_in(name, zone)
    if not (written := next((facts[key].strip() for key in _TIMES if facts.get(key)), "")):
        return named
    if len(written) == len("2027-01-31") and re.fullmatch(r"\d\d:\d\d(:\d\d)?", facts.get("time", "")):
        written += f" {facts['time']}"
    try:
        at = datetime.fromisoformat(re.sub(r" ?(?:UTC|GMT)$", "Z", re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", written)))
    except ValueError as error:
        if named:
            return named
        raise _bad(f"Its date, {quoted(written)}, is not clear. Write it as 2027-01-31 09:30.") from error
    if not 1970 <= at.year < 3000:
        raise _bad(f"Its date, {quoted(written)}, is in no likely year. Correct it.")
    return named if named and len(written) <= 10 and named.date() == at.date() else at.replace(tzinfo=at.tzinfo or zone)


def _plane_key(written: str) -> str | None:
    """By itself, or at the end of its address."""
    found = re.search(rf"(?:^|/)({PLANE_KEY})/?$", written.strip().upper())
    return found[1] if found else None


def _exported(kind: ItemKind, facts: dict[str, str], body: str) -> dict[str, Any]:
    if not (texts := unfenced(body)):
        raise _bad("Its words are no longer between two fences. Restore it, or remove its line `visibility`.")
    earlier = {name.removeprefix(EARLIER): fact for name, fact in facts.items() if name.startswith(EARLIER)}
    carried = earlier if "origin" in facts else {name: facts[name] for name in _CARRIED if name in facts}
    fields: dict[str, Any] = {name: facts[name] for name in ("at", "plane") if name in facts}
    fields |= {"origin": facts.get("origin") or facts.get("id"), "text": texts[0], "facts": carried}
    fields["plane"] = _plane_key(fields.get("plane", ""))
    if kind != "intent":
        return fields | {"facts": carried | {"reason": texts[1]} if texts[1:] else carried}
    kept = ("status", "source", "to", "session", "identity", "cut", "redacted")
    if facts.get("unfinished") and facts.get("status") in ("covered", "missed"):
        facts = facts | {"status": "missed", "uncovered": ""}  # Its tasks do not come along, so nobody would do it.
    spans = re.findall(r"(\d{1,9})-(\d{1,9})", facts.get("uncovered", ""))
    return {
        **fields,
        **{name: facts[name] for name in kept if name in facts},
        "form": facts.get("kind", "prompt"),
        "uncovered": [texts[0][int(start) : int(end)] for start, end in spans],
        "reason": texts[1] if texts[1:] and facts.get("status") == "dismissed" else "",
    }


def _by_hand(kind: ItemKind, name: str, facts: dict[str, str], text: str, at: datetime) -> dict[str, Any]:
    # The origin is stored and the text may hold a secret, so only enough of its hash to notice an edit goes in.
    edition = hashlib.sha256(text.encode()).hexdigest()[:4]
    return {
        "origin": hashlib.sha256(f"{kind} {name.partition('/')[2]} {edition}".encode()).hexdigest()[:24],
        "at": at,
        "text": text,
        "facts": {key: fact for key, fact in facts.items() if fact} | {"file": name},
        "plane": next(
            filter(None, (_plane_key(facts.get(key, "")) for key in ("plane", "plane_key", "tracker"))), None
        ),
        "status": _VERDICTS.get(facts.get("status", "").strip().lower()) if kind == "intent" else None,
        "reason": facts.get("reason", ""),
    }


def read(path: Path, name: str, kind: ItemKind, zone: tzinfo) -> Read:
    """`name` is its path in the companion repo."""
    if (stat := path.stat()).st_size > FILE_BYTES:
        raise text_too_large(WORDS_BYTES)
    whole = kit.read(path)
    head, body = kit.split(whole)
    if (facts := _facts(head)) is None:
        facts, body = {}, whole.strip()
    exported, at = facts.get("visibility") == PRIVATE, None
    if PRIVATE in head and not exported:
        raise _bad("Its front matter is no longer YAML. Restore it.")
    if exported:
        fields = _exported(kind, facts, body)
    else:
        facts = {key.lower(): fact for key, fact in facts.items()}
        at = _time_of(facts, name, zone)
        fields = _by_hand(kind, name, facts, body, at or datetime.fromtimestamp(int(stat.st_mtime), UTC))
    if not fields["text"].strip():
        raise _bad("It has no words. Write some below its front matter, or remove it.")
    if len(fields["text"].encode()) > WORDS_BYTES:
        raise text_too_large(WORDS_BYTES)
    try:
        item = msgspec.convert(fields | {"kind": kind}, Item, strict=False)
    except msgspec.ValidationError as error:
        raise _bad(f"Its front matter cannot be read: {error}. Correct it.") from error
    short = _TIME.sub("", path.stem, count=1).strip("-_ ")
    names = [facts.get("id", ""), path.stem, short]
    return Read(name, item, names, facts.get("intent", ""), exported, undated=not (exported or at))
