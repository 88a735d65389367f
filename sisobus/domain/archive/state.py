from msgspec import Struct

Span = tuple[int, int]


class Segment(Struct, frozen=True):
    """A sealed file, and the events that it holds."""

    first: int
    last: int
    name: str
    size: int
    sha256: str
    """Of the checksums of its blocks, so one block can be verified without reading the others."""


class Cut(Struct, frozen=True, omit_defaults=True):
    """What to erase of one event. It gives only positions, so it tells nothing of what stood there."""

    seq: int
    whole: bool = False
    """All of the body."""
    body: tuple[Span, ...] = ()
    fields: tuple[Span, ...] = ()
    """Bytes of the event's JSON."""


class Archive(Struct):
    files: tuple[Segment, ...] = ()
    shelf: str = ""
    folder: str = ""
    places: list[str] = []
    """Every folder that has had files of this log."""
    erasing: dict[int, tuple[Cut, ...]] = {}
    """The erasures that have begun and not finished, by the seq that began each."""
    erased: int = 0
    """The event that finished the last one."""
    refolded: int = 0
    """The same, of those that changed fields. A snapshot from before it is not what the log now folds to."""
