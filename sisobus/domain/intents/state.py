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

    def open(self) -> list[int]:
        return [seq for seq in self.missed if seq not in self.unconfirmed]
