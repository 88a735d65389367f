"""Someone's text in Markdown and JSON, where it stays text, and the way back to exactly what they wrote."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

import msgspec

PRIVATE = "sisobus:private"
"""Near the top of every file, so that `publish` knows even one that was copied out of an export."""
BANNER = f"<!-- {PRIVATE} -->\n"
VISIBILITY = {"visibility": PRIVATE}

_UNSAFE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufeff\ufffe\uffff"
"""What a terminal, an editor, YAML or git's handling of line ends would act on."""
_CONTROL = re.compile(f"[{_UNSAFE}]")
_CONTROL_OR_BACKSLASH = re.compile(rf"[{_UNSAFE}\\]")
_CONTROL_OR_MARKUP = re.compile(rf"[{_UNSAFE}<]|(?<=!)\[")
_MARKUP = re.compile(r"[\\`*\[\]|~$]|&(?=[\w#]+;)|(?<![^\W_])_|_(?![^\W_])|\A#")
_OPENING = re.compile(r"^(`{3,})text( escaped)?\n", re.MULTILINE)
_SPELLED = re.compile(r"\\(?:\\|u((?!d[89a-f])[0-9a-f]{4}))")


def _spelled(found: re.Match[str]) -> str:
    return "\\\\" if found[0] == "\\" else f"\\u{ord(found[0]):04x}"


def harmless(text: str) -> str:
    """In a JSON string, this changes no value."""
    return _CONTROL.sub(_spelled, text)


def inline(text: str) -> str:
    """For a line of a list or a cell of a table."""
    return _MARKUP.sub(r"\\\g<0>", harmless(" ".join(text.split()))).replace("<", "&lt;")


def fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    if _CONTROL.search(text):
        return f"{fence}text escaped\n{_CONTROL_OR_BACKSLASH.sub(_spelled, text)}\n{fence}"
    return f"{fence}text\n{text}\n{fence}"


def unfenced(markdown: str) -> list[str]:
    """Each text that `fenced` put there."""
    texts, end = [], 0
    while (opening := _OPENING.search(markdown, end)) and (end := markdown.find(f"\n{opening[1]}", opening.end())) > 0:
        text = markdown[opening.end() : end]
        texts.append(_SPELLED.sub(lambda one: chr(int(one[1], 16)) if one[1] else "\\", text) if opening[2] else text)
    return texts


def document(markdown: str) -> str:
    """The operator's own Markdown keeps its headings and lists, but runs and fetches nothing."""
    text = harmless(markdown.replace("\r\n", "\n").removeprefix(BANNER).strip("\n"))
    text = re.sub("<(?=[A-Za-z/!?])", "&lt;", text).replace("![", "!\\[")
    return f"{BANNER}\n{text}\n"


def _scalar(value: object) -> str:
    return _CONTROL_OR_MARKUP.sub(_spelled, msgspec.json.encode(value).decode())


def front_matter(facts: Mapping[str, object]) -> str:
    """Those that are empty are left out."""
    lines = [
        f"{name if name.isascii() and name.isidentifier() else _scalar(name)}: {_scalar(value)}\n"
        for name, value in {**VISIBILITY, **facts}.items()
        if value
    ]
    return f"---\n{''.join(lines)}---"


def json_line(value: object) -> str:
    return harmless(msgspec.json.encode(value).decode())


def json_list(lines: Iterable[str]) -> str:
    """A value a line, so that a change is a small diff."""
    joined = ",\n".join(lines)
    return f"[\n{joined}\n]" if joined else "[]"


def row(*cells: str | None) -> str:
    return f"| {' | '.join(cell or '' for cell in cells)} |"


def table(heads: Sequence[str], rows: Sequence[str]) -> str:
    return "\n".join([row(*heads), row(*["---"] * len(heads)), *rows]) if rows else "None."


def page(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def minute(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(" ", "minutes")[:16]
