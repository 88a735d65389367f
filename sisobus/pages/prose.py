"""Someone's text, laid out for a page. What must be redacted has been, before it comes here."""

from collections.abc import Sequence

from msgspec import Struct

from sisobus.domain.text import start_of

OPEN_CHARACTERS = 420
OPEN_LINES = 6
PREVIEW_CHARACTERS = 280
PREVIEW_LINES = 3
MOST_CHARACTERS = 100_000


class Prose(Struct, frozen=True, gc=False):
    pieces: list[str]
    """Every second one is marked."""
    preview: str
    """What stands for a long text until it is opened."""
    preview_is_marked: bool
    left_out: int


def _pieces(text: str, passages: Sequence[str]) -> list[str]:
    """A passage is only ever found in the text. By itself it might be half of a secret."""
    pieces, done = list[str](), 0
    for passage in filter(None, passages):
        if (start := text.find(passage, done)) >= 0:
            pieces += text[done:start], passage
            done = start + len(passage)
    return [*pieces, text[done:]]


def prose(text: str, marked: Sequence[str] = (), folds: bool = True) -> Prose:
    shown = text[:MOST_CHARACTERS]
    pieces, preview = _pieces(shown, marked), ""
    if folds and (len(shown) > OPEN_CHARACTERS or shown.count("\n") >= OPEN_LINES):
        source = (pieces[1] if len(pieces) > 1 else shown).strip()
        start = start_of(source, PREVIEW_CHARACTERS)
        if len(start) < PREVIEW_CHARACTERS // 2:  # It has one very long word.
            start = source[:PREVIEW_CHARACTERS]
        preview = "\n".join(start.split("\n")[:PREVIEW_LINES]).rstrip() + "\u2026"
    return Prose(pieces, preview, len(pieces) > 1, len(text) - len(shown))
