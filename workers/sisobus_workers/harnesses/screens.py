"""Finding the input box. All three harnesses draw it between two rules, with a short footer under it."""

import re

from msgspec import Struct
from rich.style import Style
from rich.text import Text

FOOTER_ROWS = 12
"""People set up status lines of several rows."""

LABEL = re.compile(r"\[(?:Pasted |paste #|Image )[^\]]*\]")
"""What a box shows in place of a long paste."""

_RULE = re.compile(r"─{3,}.*─$")


class Box(Struct):
    text: str
    """Without the prompt and the placeholder."""
    above: list[str]
    """The rows that are not blank, like the footer's."""
    footer: list[str]

    @property
    def rules_above(self) -> int:
        return sum(bool(_RULE.match(row)) for row in self.above)


def find_box(styled: str, prompt: str) -> Box | None:
    lines = Text.from_ansi(styled.replace("\r\n", "\n")).split("\n")
    rows = [line.plain.rstrip() for line in lines]
    rules = [number for number, row in enumerate(rows) if _RULE.match(row)]
    if len(rules) < 2:
        return None
    top, bottom = rules[-2:]
    footer = list(filter(None, rows[bottom + 1 :]))
    if bottom == top + 1 or not 0 < len(footer) <= FOOTER_ROWS or not rows[top + 1].startswith(prompt):
        return None
    text = "\n".join(rows[top + 1 : bottom]).removeprefix(prompt).lstrip(" \xa0")
    if bottom == top + 2 and not LABEL.search(text) and _is_placeholder(lines[top + 1], text):
        text = ""
    return Box(text, list(filter(None, rows[:top])), footer)


def _is_placeholder(line: Text, text: str) -> bool:
    """A placeholder is dim, but for the cursor, which Claude Code draws over its first letter."""
    dim, inverse = set[int](), set[int]()
    for start, end, style in line.spans:
        if isinstance(style, Style):
            dim.update(range(start, end) if style.dim else ())
            inverse.update(range(start, end) if style.reverse else ())
    first = len(line.plain.rstrip()) - len(text)
    letters = [at for at in range(first, first + len(text)) if not line.plain[at].isspace()]
    return not dim.isdisjoint(letters) and all(at in dim or (at == first and at in inverse) for at in letters)
