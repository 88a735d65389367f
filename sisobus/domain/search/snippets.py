"""The part of a text that shows why it was found."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, islice

from sisobus.domain.search.commands import Part
from sisobus.domain.search.words import Phrase, composed, folded

CHARACTERS = 200
LEAD = 50
MATCHES = 30
"""Of each phrase, among which the best place is chosen."""
BLOCK = 512


class _Folded:
    """Folded text, and the way from a place in it back to the original."""

    def __init__(self, original: str) -> None:
        self._original = original
        blocks = [folded(original[start : start + BLOCK]) for start in range(0, len(original), BLOCK)]
        self._starts = [0, *accumulate(map(len, blocks))]
        self._ends: dict[int, list[int]] = {}
        self.text = "".join(blocks)

    def source(self, place: int) -> int:
        if self._original.isascii():
            return place
        block = bisect_right(self._starts, place) - 1
        if block not in self._ends:
            characters = self._original[block * BLOCK : (block + 1) * BLOCK]
            self._ends[block] = list(accumulate(map(len, map(folded, characters))))
        return block * BLOCK + bisect_right(self._ends[block], place - self._starts[block])


def _pattern(phrase: Phrase) -> re.Pattern[str]:
    # The check for a word's start comes after the word, since `re` finds a literal beginning far faster.
    first, *rest = map(re.escape, phrase.words)
    return re.compile(" +".join([f"{first}(?<![^ ]{first})", *rest]) + ("[^ ]*" if phrase.prefix else "(?![^ ])"))


def snippet(text: str, phrases: Sequence[Phrase]) -> list[Part]:
    """One line, from where most of the phrases are close together."""
    text = composed(text)
    fold = _Folded(text)
    spans = sorted(
        (fold.source(found.start()), fold.source(found.end() - 1) + 1, which)
        for which, phrase in enumerate(phrases)
        for found in islice(_pattern(phrase).finditer(fold.text), MATCHES)
    )
    starts = [start for start, _, _ in spans]

    def variety(first: int) -> int:
        return len({which for _, _, which in spans[first : bisect_right(starts, starts[first] + CHARACTERS - LEAD)]})

    anchor = starts[max(range(len(spans)), key=variety)] if spans else 0
    begin = max(0, min(anchor - LEAD, len(text) - CHARACTERS))
    end = min(len(text), begin + CHARACTERS)
    if begin and (space := re.search(r"\s", text[begin : min(anchor, begin + LEAD // 2)])):
        begin += space.end()
    pieces, place = [("…" * (begin > 0), False)], begin
    for start, stop, _ in spans:
        if (start := max(start, place)) < (stop := min(stop, end)):
            pieces += [(text[place:start], False), (text[start:stop], True)]
            place = stop
    return _joined([*pieces, (text[place:end].rstrip() + "…" * (end < len(text)), False)])


def _joined(pieces: list[tuple[str, bool]]) -> list[Part]:
    parts: list[Part] = []
    for text, match in pieces:
        if parts and parts[-1].match == match:
            text = parts.pop().text + text
        if text := re.sub(r"\s+", " ", text if parts else text.lstrip()):
            parts.append(Part(text, match))
    return parts
