"""What becomes of `description_html`. Plane uses lxml and nh3; this covers well-formed markup and plain text."""

import re
from html import escape
from html.parser import HTMLParser

VOID = {"br", "hr", "img"}
BLOCKS = {
    "blockquote",
    "div",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "hr",
    "li",
    "ol",
    "p",
    "pre",
    "table",
    "td",
    "tr",
    "ul",
}
KEPT = VOID | BLOCKS | {"a", "b", "code", "del", "em", "i", "s", "span", "strong", "tbody", "th", "thead", "u"}
DROPPED_WITH_CONTENT = {"script", "style"}
ATTRIBUTES = {"alt", "class", "href", "id", "src", "title"}


def sanitised(html):
    """None if there is neither text nor an element in it."""
    cleaner = _Cleaner()
    cleaner.feed(re.sub(r"\r\n?", "\n", html))
    cleaner.close()
    cleaner.close_to(0)
    clean = "".join(cleaner.parts).replace("<pre>\n", "<pre>")
    if not cleaner.roots and not cleaner.loose_text:
        return None
    if cleaner.roots == 1 and not cleaner.loose_text:
        return clean
    wrapper = "div" if cleaner.has_block else "span"
    return f"<{wrapper}>{clean}</{wrapper}>"


def _escaped(text):
    return escape(re.sub(r"\r\n?", "\n", text), quote=False).replace("\xa0", "&nbsp;")


class _Cleaner(HTMLParser):
    def __init__(self):
        super().__init__()
        self.parts, self.open = [], []
        self.roots, self.loose_text, self.has_block = 0, False, False

    def handle_starttag(self, tag, attrs):
        self.roots += not self.open
        self.has_block |= tag in BLOCKS
        if tag not in VOID:
            self.open.append(tag)
        if tag in KEPT:
            kept = [(name, value or "") for name, value in attrs if name in ATTRIBUTES]
            kept = [(name, value) for name, value in kept if not value.startswith("javascript:")]
            kept += [("rel", "noopener noreferrer")] * (tag == "a")
            written = "".join(f' {name}="{escape(value)}"' for name, value in kept).replace("&#x27;", "'")
            self.parts.append(f"<{tag}{written}>")

    def handle_endtag(self, tag):
        if tag in self.open:
            self.close_to(len(self.open) - 1 - self.open[::-1].index(tag))

    def handle_data(self, data):
        self.loose_text |= not self.open and bool(data.strip())
        if not DROPPED_WITH_CONTENT.intersection(self.open):
            self.parts.append(_escaped(data))

    def close_to(self, depth):
        self.parts += [f"</{tag}>" for tag in reversed(self.open[depth:]) if tag in KEPT]
        del self.open[depth:]
