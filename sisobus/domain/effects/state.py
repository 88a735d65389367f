from datetime import datetime
from typing import Literal

from msgspec import Struct

EffectKind = Literal["spawn", "deliver", "forward", "park", "resume", "alert", "close", "workspace", "plane"]


def effect_id(kind: EffectKind, agent: str) -> str:
    return f"{kind}:{agent}"


class Attempt(Struct):
    """A try whose effect is not known to be done. The next job looks for its traces before it acts."""

    seq: int
    at: datetime
    messages: tuple[int, ...]
    mark: str
    """Where the harness will find those traces."""
    failed: bool = False


class DeadLetter(Struct, frozen=True):
    id: str
    seq: int
    at: datetime
    kind: EffectKind | Literal["subscription"]
    agent: str
    attempts: int
    reason: str


class Progress(Struct):
    """Held only while an effect has been tried and is not done."""

    attempt: Attempt | None = None
    failures: int = 0
    not_before: datetime | None = None
    dead: DeadLetter | None = None
