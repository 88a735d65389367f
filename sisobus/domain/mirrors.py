"""Mirrors: things outside that a worker keeps like the state. Each pass does what is owed, so one too many is safe."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from sisobus.domain.state import State

MirrorKind = Literal["plane", "page", "export", "publish"]


class Wanted(Struct, frozen=True):
    version: object
    """A pass is owed whenever this differs from what it was when the last one began. Keep it cheap to make."""
    every: float | None = None
    """And after this many seconds, for what can change outside."""
    eager: bool = True
    """Otherwise it is kept current only once someone has asked for it."""


class Reflected(Struct, frozen=True):
    """How a pass ended. One that failed raises a `SisobusError` instead, and is repeated with backoff."""

    pause: float = 0
    """No other need come sooner, unless someone is waiting. This is what coalesces a burst."""
    more: bool = False
    """It left some of the work."""


MIRRORS: dict[MirrorKind, Callable[[State], Wanted | None]] = {}


def mirrors(kind: MirrorKind) -> Callable[[Callable[[State], Wanted | None]], Callable[[State], Wanted | None]]:
    """The function says what the mirror should show, or None if the team has no use for it now."""
    return lambda wanted: MIRRORS.setdefault(kind, wanted)
