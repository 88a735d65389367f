from datetime import datetime

from sisobus.domain.event import Event
from sisobus.domain.teams.events import TeamEvent

Spans = tuple[tuple[int, int], ...]
"""Runs of seqs, each as its first and its last."""


def count_of(spans: Spans) -> int:
    return sum(last - first + 1 for first, last in spans)


class BackupTaken(Event, tag="backup.taken"):
    """A backup of this many events of all logs was written to this file."""

    backup: str
    file: str
    events: int


class LogRestored(TeamEvent, tag="log.restored"):
    """What comes before is from a backup. Every token is retired, and effects are held."""

    backup: str
    taken: datetime

    @property
    def reason(self) -> str:
        return f"was restored from a backup of {self.taken:%Y-%m-%d %H:%M} UTC"


class LogDoubted(TeamEvent, tag="log.doubted"):
    """Damage has cost events, or may have. Every token is retired, and effects are held."""

    reason: str


class HoldReleased(TeamEvent, tag="log.released"):
    """The operator has looked at what was held, and it goes ahead."""


class TokensReadmitted(Event, tag="token.readmitted"):
    """The suspended service tokens of this name work again."""

    name: str


class LogMended(Event, tag="log.mended"):
    """Damaged entries were replaced: from a backup, by the event without its text, or by `log.lost`."""

    backup: str | None = None
    recovered: Spans = ()
    texts_lost: Spans = ()
    events_lost: Spans = ()


class EventLost(Event, tag="log.lost"):
    """It stands where an event was given up, and changes nothing. The body is that event's, if it could be read."""

    was: str | None = None
    """The type of a sound event that made no sense without an earlier one."""
