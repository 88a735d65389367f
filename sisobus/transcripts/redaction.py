"""Replacing secrets with markers, and leaving every other character as it was."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import islice

from sisobus.transcripts.secrets import SHORTEST, could_be_secret, is_distinctive, spans_in, under_name

# How PNG, JPEG, GIF, WebP and PDF begin in base64. A marker in the middle would break them.
_MEDIA = ("iVBORw0KGgo", "/9j/", "R0lGOD", "UklGR", "JVBERi0", "data:image/", "data:application/pdf")
_SEALED = ("signature", "thinkingSignature", "thoughtSignature", "encrypted_content")
_BASE64 = re.compile(r"[\w+/=:;,-]{64}")


def _redact(text: str, known: Collection[str], counts: Counter[str]) -> str:
    # A secret that its name gave away may be repeated without it. The limits keep hostile text linear.
    for _ in range(4):
        if not (spans := sorted(spans_in(text, known), key=lambda span: (span[0], -span[1]))):
            break
        pieces, done = list[str](), 0
        for start, end, kind in spans:
            if start >= done:
                pieces += text[done:start], f"[redacted {kind}]"
                counts[kind] += 1
            done = max(done, end)
        found = dict.fromkeys(text[start:end] for start, end, _ in spans if 12 <= end - start <= 512)
        known = [value for value in islice(found, 32) if is_distinctive(value)]
        text = "".join(pieces) + text[done:]
    return text


def redact(text: str, known: Collection[str] = ()) -> tuple[str, Counter[str]]:
    """The text with `[redacted KIND]` for each secret, and how many of each kind. `known` may hold harmless values."""
    counts = Counter[str]()
    return _redact(text, list(filter(could_be_secret, known)), counts), counts


def redact_json(value: object, counts: Counter[str], known: Collection[str] = ()) -> object:
    """A copy of a decoded JSON value with every string redacted, keys too. Adds to `counts`."""
    return _walk(value, "", list(filter(could_be_secret, known)), counts)


def _walk(value: object, name: str, known: Collection[str], counts: Counter[str]) -> object:
    if isinstance(value, dict):
        copy: dict[object, object] = {}
        for key, item in value.items():
            clean = _walk(key, "", known, counts)
            if clean != key and (clean in copy or clean in value):
                clean = f"{clean} {len(copy)}"  # Two secrets of one kind must not become one key.
            copy[clean] = _walk(item, str(value.get("name", "") if key == "value" else key)[-64:], known, counts)
        return copy
    if isinstance(value, list):
        if all(isinstance(one, str) for one in value) and any("PRIVATE KEY" in one for one in value):
            # A diff is stored as a list of lines, of which none is a key by itself.
            joined = "\n".join(value)
            if (lines := _redact(joined, known, counts)) != joined:
                return lines.split("\n")
        flags = (one[-64:] if isinstance(one, str) and one.startswith("--") else name for one in ["", *value])
        return [_walk(item, flag, known, counts) for item, flag in zip(value, flags, strict=False)]
    if not isinstance(value, str):
        return value
    if (name in _SEALED or value.startswith(_MEDIA)) and _BASE64.match(value) and " " not in value:
        return value
    text = _redact(value, known, counts) if len(value) >= SHORTEST else value
    if span := under_name(name, text):
        counts[span[2]] += 1
        return f"{text[: span[0]]}[redacted {span[2]}]"
    return text
