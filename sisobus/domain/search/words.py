"""What a word is, alike for the index, a query and a snippet.

Folded text is words between spaces, without case or accents. Scripts that put no space between words, and Korean,
which joins particles to them, have a word for each character. A query's word is then a phrase, found anywhere.
"""

import re
import unicodedata

from msgspec import Struct

_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u11ff\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff]"
)
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u0670\u20d0-\u20ff\ufe00-\ufe0f\xad]")
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})
_BOX_DRAWING = range(0x2500, 0x25A0)
_TERM = re.compile(r'(-?)(?:["“„]([^"“”]*)["“”]?(\*?)|(\S+))')


class _Folds(dict[int, str]):
    """For `str.translate`. Working out all of Unicode ahead would take a second."""

    def __missing__(self, code: int) -> str:
        bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", chr(code)).casefold().translate(_PLAIN))
        folded = "".join(map(_spaced, unicodedata.normalize("NFC", bare)))
        if len(self) < 100_000:
            self[code] = folded
        return folded


def _spaced(character: str) -> str:
    category = unicodedata.category(character)
    if category[0] in "LNM":
        return f" {character} " if _UNSPACED.match(character) else character
    return f" {character} " if category == "So" and ord(character) not in _BOX_DRAWING else " "


_FOLDS = _Folds()


def composed(text: str) -> str:
    """With one code point for a letter that can be written as several, as macOS and half-width kana do."""
    if text.isascii():
        return text
    widened = re.sub("[\uff66-\uff9f]+", lambda kana: unicodedata.normalize("NFKC", kana[0]), text)
    return unicodedata.normalize("NFC", widened)


def folded(text: str) -> str:
    """Each character of `composed` text folds by itself, so a place in the result can be traced back."""
    return text.translate(_FOLDS)


class Phrase(Struct, frozen=True):
    words: tuple[str, ...]
    prefix: bool = False
    """Its last word may go on."""


class Query(Struct, frozen=True):
    wanted: list[Phrase]
    unwanted: list[Phrase]


def parse(query: str) -> Query:
    """Any text is a query. `LABS-13`, `a/b.py` and `snake_case` are phrases, since punctuation parts words."""
    wanted, unwanted = dict[Phrase, None](), dict[Phrase, None]()
    for minus, quoted, star, bare in _TERM.findall(composed(query)):
        text = quoted or bare
        if words := tuple(folded(text).split()):
            excluded = minus and not bare.startswith("-")  # `--force` is an option that someone is looking for.
            (unwanted if excluded else wanted)[Phrase(words, bool(star) or text.endswith("*"))] = None
    # With nothing to leave them out of, `-rf` and the like are what is wanted.
    return Query(list(wanted), list(unwanted)) if wanted else Query(list(unwanted), [])
