"""Text for Plane, and from it."""

import html
import re
from html.parser import HTMLParser
from itertools import takewhile

from sisobus.domain.text import printable, start_of

TITLE_CHARACTERS = 255
DESCRIPTION_CHARACTERS = 400_000
"""Escaped and encoded, this stays under Plane's 5 MiB a request."""

_END = re.compile(
    r"(?<!\betc)(?<!\bvs)(?<!\b[MD]r)(?<!\bMrs)(?<!\bMs)(?<!^\d)(?<!^\d\d)"
    r"(?<!\b[^\W\d]\.[^\W\d])[.!?]+[\"')\u201d\u00bb]*(?=\s|$)"
    r"|[\u3002\uff01\uff1f\u061f\u06d4\u0964]"
)
"""Not the dot of an abbreviation or of a list's number. The last marks are East Asian, Arabic and Indic."""
_BLOCKS = frozenset(["p", "div", "li", "pre", "tr", "td", "th", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6"])


def _cut(redacted: str, most: int) -> str:
    """Between words, unless that would leave little. It holds no secret whose first half could be left."""
    return start if len(start := start_of(redacted, most)) > most // 2 else redacted[:most]


def title(line: str) -> str:
    words = printable(" ".join(line.split()))
    return words if len(words) <= TITLE_CHARACTERS else _cut(words, TITLE_CHARACTERS - 3) + "..."


def first_sentence(text: str) -> str:
    """A line that is wrapped by hand goes on in lower case. Any other ends the sentence, as a heading's does."""
    lines = _cut(text.strip(), 4 * TITLE_CHARACTERS).replace("\r\n", "\n")
    lines = re.sub(r"\A(?:[^\w\n]*\n|```\w*\n)+(?=.*\w)", "", lines, flags=re.DOTALL)
    first, *others = lines.split("\n")
    line = " ".join([first, *takewhile(lambda other: other[:1].islower(), others)])
    end = next((found for found in _END.finditer(line) if re.search(r"\w", line[: found.start()])), None)
    return title(line[: end.end()] if end else line)


def as_html(text: str) -> str:
    """The one form that Plane's sanitiser leaves as it is."""
    if len(text) > DESCRIPTION_CHARACTERS:
        text = _cut(text, DESCRIPTION_CHARACTERS) + "\n[cut: sisobus has the rest]"
    escaped = html.escape(printable(text.replace("\r\n", "\n")), quote=False)
    return f"<pre><code>{escaped.replace(chr(0xA0), '&nbsp;')}</code></pre>"


class _Plain(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._link = ""

    def _end_line(self) -> None:
        if self.pieces and self.pieces[-1] != "- " and not self.pieces[-1].endswith("\n"):
            self.pieces.append("\n")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _BLOCKS:
            self._end_line()
        if tag == "br":
            self.pieces.append("\n")
        elif tag == "li":
            self.pieces.append("- ")
        elif tag in ("img", "image-component"):
            self.pieces.append("[image: see the item in Plane]")
        elif tag == "a":
            self._link = dict(attrs).get("href") or ""

    def handle_endtag(self, tag: str) -> None:
        if tag in _BLOCKS:
            self._end_line()
        elif tag == "a" and self._link and self.pieces[-1:] != [self._link]:
            self.pieces.append(f" ({self._link})")

    def handle_data(self, data: str) -> None:
        self.pieces.append(data)


def as_text(description: str) -> str:
    (parser := _Plain()).feed(description)
    parser.close()
    text = "".join(parser.pieces).strip()
    return text if len(text) <= 200_000 else start_of(text, 200_000) + "\n[cut: Plane has the rest]"
