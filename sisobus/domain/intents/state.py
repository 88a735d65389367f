from collections.abc import Iterable

from msgspec import Struct

Span = tuple[int, int]
"""Where a passage starts and ends, in characters."""


class Intents(Struct):
    """An intent is known by the seq in its id."""

    newest: list[int] = []
    missed: dict[int, tuple[Span, ...]] = {}
    """Those that nobody has acted on, each with what is left of it once a passage has been cited."""
    aside: dict[int, None] = {}
    unconfirmed: dict[int, str] = {}
    """Prompts that Agent Zero has heard and that no transcript has shown to be a person's, each with its digest."""
    late: dict[int, None] = {}
    """Those that were captured long after they were said."""

    def in_order(self, seqs: Iterable[int]) -> list[int]:
        """Near enough that in which they were said, so that old conversations do not hide today's."""
        return sorted(seqs, key=lambda seq: (seq not in self.late, seq))

    def open(self) -> list[int]:
        return self.in_order(seq for seq in self.missed if seq not in self.unconfirmed)

    @property
    def missed_count(self) -> int:
        return len(self.missed) - sum(seq in self.missed for seq in self.unconfirmed)
