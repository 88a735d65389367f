"""Where a secret stands in an event, and the event without it."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from sisobus.domain.archive import erased
from sisobus.domain.archive.state import Cut, Span
from sisobus.domain.errors import Refused
from sisobus.domain.event import Event
from sisobus.domain.ids import id_of
from sisobus.domain.intents.events import IntentRecorded
from sisobus.domain.messages.events import Mail
from sisobus.domain.tasks.events import TaskAdded

LEAST_SECRET = len(erased.PART)
LEAST_TEXT = 16
"""A shorter body, such as "go ahead", stands in events that have nothing to do with it."""
MOST_HINTS = 32

FREE_FIELDS = frozenset({"reason", "args", "labels", "about", "gate", "land", "message", "url"})
"""The fold only carries these. Any other string may be a name by which something is found."""

_HINT = re.compile(r"[A-Za-z0-9_+=-]{12,200}")
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"(:?)|[][{}]')


class Wanted(Struct, frozen=True):
    sure: tuple[bytes, ...] = ()
    """Whatever holds one of these holds the secret."""
    hints: tuple[bytes, ...] = ()
    """Parts that may be the secret. What holds one is only named."""

    def __or__(self, other: "Wanted") -> "Wanted":
        return Wanted(_distinct(self.sure + other.sure), _distinct(self.hints + other.hints))


def _distinct(texts: Iterable[bytes]) -> tuple[bytes, ...]:
    return tuple(text for text in dict.fromkeys(texts) if not text.startswith(erased.PART[:-1]))


def _forms(text: str) -> Iterator[bytes]:
    """As it was written, with either kind of line end, as a work order quotes it, and each of those inside JSON."""
    plain = text.replace("\r\n", "\n")
    quoted = "\n".join(f"> {line}".rstrip() for line in text.splitlines()).removeprefix("> ")
    for form in dict.fromkeys((text, plain, plain.replace("\n", "\r\n"), quoted)):
        yield form.encode()
        for escapes_letters in (False, True):
            yield json.dumps(form, ensure_ascii=escapes_letters)[1:-1].encode()


def wanted_of(texts: Iterable[str]) -> Wanted:
    return Wanted(_distinct(form for text in texts for form in _forms(text) if len(form) >= LEAST_SECRET))


def wanted_as_given(text: str) -> Wanted:
    text = text.removeprefix("\ufeff").strip()
    if not (wanted := wanted_of([text])).sure or len(text.encode()) < LEAST_SECRET:
        raise Refused(
            "secret_too_short",
            f"A text of under {LEAST_SECRET} characters would be found in too much else. Give more of it, "
            "or leave it out to erase the event's whole text.",
        )
    return wanted


def wanted_in(event: Event, body: str, recognised: Sequence[str]) -> Wanted:
    """For a whole body. `recognised` are the secrets in it that have a known shape."""
    if not (text := body.strip()) or text.encode() == erased.WHOLE:
        return wanted_of(recognised)
    texts = [text, text.partition("\n")[0]] if isinstance(event, TaskAdded) else [text]  # A title travels alone.
    words = [word for word in _HINT.findall(text[: 1 << 16]) if _is_mixed(word)][:MOST_HINTS]
    hints = wanted_of([*words, text.partition("\n")[0][:60]] if len(text) > LEAST_TEXT else [text]).sure
    return Wanted(wanted_of([*[one for one in texts if len(one) >= LEAST_TEXT], *recognised]).sure, hints)


def _is_mixed(word: str) -> bool:
    return bool(re.search(r"\d", word) and re.search("[A-Za-z]", word) and not re.fullmatch(r"m\d+-[0-9a-f]+", word))


def is_twin(event: Event, other: Event) -> bool:
    """Whether sisobus itself would have stored one text in both, so that even a short one is a copy."""

    def ids(one: Event) -> set[str | None]:
        origin = one.origin if isinstance(one, Mail | IntentRecorded) else None
        heard = one.heard if isinstance(one, IntentRecorded) else one.intent if isinstance(one, Mail) else None
        return {id_of(one), origin, heard} - {None}

    return not ids(event).isdisjoint(ids(other))


def spans_of(needles: Iterable[bytes], content: bytes) -> tuple[Span, ...]:
    found = []
    for needle in needles:
        end = 0
        while (start := content.find(needle, end)) >= 0:
            found.append((start, end := start + len(needle)))
    merged: list[Span] = []
    for start, end in sorted(found):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return tuple(merged)


def masked(content: bytes, spans: Iterable[Span]) -> bytes:
    changed = bytearray(content)
    for start, end in spans:
        if end <= len(content):
            changed[start:end] = erased.marker(end - start)
    return bytes(changed)


def _field_at(text: bytes, span: Span) -> str:
    """The name of the field whose string holds all of this span, or of which that string is an item."""
    names = [""]
    for token in _STRING.finditer(text):
        if token[0] in (b"{", b"["):
            names.append(names[-1] if token[0] == b"[" else "")
        elif token[0] in (b"}", b"]"):
            names.pop()
        elif token.end() > span[0]:
            inside = token.start() < span[0] and span[1] < token.end() and not token[1]
            return names[-1] if inside else "a field's name"
        elif token[1]:
            names[-1] = token[0][1:-2].decode()
    return "a field's name"


def cut_for(event: Event, text: bytes, body: bytes, wanted: Wanted, whole: bool = False) -> tuple[Cut | None, set[str]]:
    """What can be erased of a stored event, and the fields that hold the secret and must stay."""
    free, fixed = list[Span](), set[str]()
    for span in spans_of(wanted.sure, text):
        name, without = _field_at(text, span), erased.parsed(masked(text, [span]), type(event))
        if name in FREE_FIELDS and without is not None:
            free.append(span)
        else:
            fixed.add(name)
    whole = whole and body not in (b"", erased.WHOLE)
    spans = () if whole else spans_of(wanted.sure, body)
    return Cut(event.seq, whole, spans, tuple(free)) if whole or spans or free else None, fixed


def after_cut(cut: Cut, text: bytes, body: bytes) -> tuple[bytes, bytes]:
    return masked(text, cut.fields), erased.WHOLE if cut.whole or body == erased.WHOLE else masked(body, cut.body)
