from msgspec import field

from sisobus.domain.archive.state import Cut, Segment
from sisobus.domain.event import Event


class ArchiveSealed(Event, tag="archive.sealed"):
    """The archive is now these files. It lists them all, so the newest, which stays in Redis, leads to every event."""

    files: tuple[Segment, ...]
    shelf: str
    """The subfolder of this log and this history."""
    folder: str
    """Where the hub had the archive. A reader looks there if its own folder lacks a file."""


class ErasureBegan(Event, tag="erasure.began"):
    """The operator asked for a text to be erased. It stands in these places. The body names events that keep it."""

    of: str
    """TEAM/SEQ of the event that was named."""
    cuts: tuple[Cut, ...] = ()
    elsewhere: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """Its copies on other logs, each of which has an erasure of its own."""


class ErasureFinished(Event, tag="erasure.finished"):
    """The erasure that is its cause is done. The body names the copies that it could not reach, one a line."""
