"""The `key: value` lines at the top of a file, as people write them."""

import re
from typing import Any

import yaml

from sisobus.domain.errors import Refused
from sisobus.domain.names import quoted

_BEFORE_ENTRY = re.compile(r"\n(?![ \t\n#]|- )")
_ENTRY = re.compile(r"([\w-]+):(?!//)(.*)", re.DOTALL)
_COMMENT = re.compile(r"^#.*", re.MULTILINE)


def _index(mark: Any) -> int:
    return int(mark.index)


def _as_yaml(text: str) -> list[str]:
    """Keys and values by turns, if it is a mapping. What is nested stays as written, and no alias is followed."""
    flat, depth, start = list[str](), 0, 0
    try:
        for event in yaml.parse(text, yaml.CBaseLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                if depth == 0 and not isinstance(event, yaml.MappingStartEvent):
                    return []
                start, depth = _index(event.start_mark) if depth == 1 else start, depth + 1
            elif isinstance(event, yaml.CollectionEndEvent) and (depth := depth - 1) == 1:
                flat.append(text[start : _index(event.end_mark)].strip())
            elif depth == 1 and isinstance(event, yaml.ScalarEvent):
                flat.append("" if not event.style and event.value in ("null", "~") else event.value)
            elif depth == 1 and isinstance(event, yaml.AliasEvent):
                flat.append(f"*{event.anchor}")
    except yaml.YAMLError:
        return []
    return flat


def _entry_by_entry(head: str) -> list[str]:
    """People write `title: Bug: the cart` and `from: @ada`, and the entries around those are still YAML."""
    flat = list[str]()
    for entry in filter(None, _BEFORE_ENTRY.split(_COMMENT.sub("", head).strip())):
        if not (found := _ENTRY.fullmatch(entry)):
            return []
        flat += _as_yaml(entry) or [found[1], found[2].strip()]
    return flat


def facts_in(head: str) -> dict[str, str] | None:
    """None if it is no front matter, but words between two rules."""
    flat, facts = _as_yaml(head) or _entry_by_entry(head), dict[str, str]()
    for key, value in zip(flat[::2], flat[1::2], strict=True):
        if facts.setdefault(key, value) != value:
            raise Refused("bad_file", f"Its front matter gives {quoted(key)} twice. Keep one.")
    return facts or None
