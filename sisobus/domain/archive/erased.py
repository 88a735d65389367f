"""What stands where a text was erased, and reading a body that may have been."""

from typing import TypeVar

import msgspec

T = TypeVar("T")

WHOLE = b"[erased by the operator]"
PART = b"[erased]"


def marker(size: int) -> bytes:
    """As long as what it replaces, so positions in the text still hold, and erasing twice is erasing once."""
    return PART.ljust(size, b"*") if size >= len(PART) else b"*" * size


def parsed(body: str | bytes, kind: type[T]) -> T | None:
    """A body that was stored as JSON, unless so much of it is gone that it no longer reads."""
    try:
        return msgspec.json.decode(body, type=kind)
    except msgspec.DecodeError:
        return None
