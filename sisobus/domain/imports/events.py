from collections.abc import Sequence

from msgspec import Struct

from sisobus.domain.event import Event


def source_mark(sha256: str) -> str:
    return f"~source {sha256}"


class Copy(Struct, frozen=True):
    source: str
    sha256: str
    bytes: int
    harness: str
    copy: str
    """Its name in the team's `history` folder."""
    copy_sha256: str
    lines: int
    unreadable_lines: int
    """Those that were no JSON, and are kept as text."""
    redactions: dict[str, int]
    """By kind of secret."""


class HistoryImported(Event, tag="history.imported"):
    """The manifest of some transcripts that were copied."""

    marked = True

    copies: tuple[Copy, ...]

    def marks(self) -> Sequence[str]:
        return [source_mark(one.sha256) for one in self.copies]
