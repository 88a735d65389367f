"""From one file of a companion repo to an item, whether an export wrote it or a person did."""

import hashlib
import re
from datetime import UTC, datetime, tzinfo
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct

from sisobus import kit
from sisobus.companion import times
from sisobus.companion.entries import EARLIER
from sisobus.companion.front_matter import facts_in
from sisobus.companion.markup import PRIVATE, unfenced
from sisobus.domain.companion.commands import PLANE_KEY, Item, ItemKind, Verdict
from sisobus.domain.errors import Refused
from sisobus.domain.intents.commands import WORDS_BYTES
from sisobus.domain.limits import MIB

FILE_BYTES = 8 * WORDS_BYTES
"""A control character is written as six."""
TOO_LARGE = f"It is over the limit of {WORDS_BYTES // MIB} MiB. Split it into several files."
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
    """By which a brief or handoff may cite it, the surest first."""
    cites: str = ""
    exported: bool = False
    undated: bool = False


def _bad(what: str) -> Refused:
    return Refused("bad_file", what)


def _plane_key(written: str) -> str | None:
    """By itself, at the end of its address, or as the words of a link."""
    found = re.search(rf"(?:^|[/\[])({PLANE_KEY})(?:/?$|\])", written.strip().upper())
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
        "status": _VERDICTS.get(re.sub(r"[\W_]", "", facts.get("status", "").lower())) if kind == "intent" else None,
        "reason": facts.get("reason", ""),
    }


def read(path: Path, name: str, kind: ItemKind, zone: tzinfo) -> Read:
    """`name` is its path in the companion repo."""
    if (stat := path.stat()).st_size > FILE_BYTES:
        raise _bad(TOO_LARGE)
    whole = kit.read(path)
    head, body = kit.split(whole)
    if (facts := facts_in(head)) is None:
        facts, body = {}, whole.strip() if head.strip() else body
    exported, at = facts.get("visibility") == PRIVATE, None
    if not exported and re.search(rf"^visibility:.*{PRIVATE}", head, re.MULTILINE):
        raise _bad("Its front matter is no longer YAML. Restore it.")
    if exported:
        fields = _exported(kind, facts, body)
    else:
        facts = {key.lower(): fact for key, fact in facts.items()}
        at = times.time_of(facts, name, zone)
        fields = _by_hand(kind, name, facts, body, at or datetime.fromtimestamp(int(stat.st_mtime), UTC))
    if not fields["text"].strip():
        raise _bad("It has no words. Write some below its front matter, or remove it.")
    if len(fields["text"].encode()) > WORDS_BYTES:
        raise _bad(TOO_LARGE)
    try:
        item = msgspec.convert(fields | {"kind": kind}, Item, strict=False)
    except msgspec.ValidationError as error:
        raise _bad(f"Its front matter cannot be read: {error}. Correct it.") from error
    stem = PurePosixPath(name).stem
    names = [facts.get("id", ""), stem, times.IN_NAME.sub("", stem, count=1).strip("-_ ")]
    return Read(name, item, names, facts.get("intent", ""), exported, undated=not (exported or at))
