from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from sisobus.domain.command import OPERATORS, READERS, Command, Write
from sisobus.domain.imports.events import Copy, source_mark


class History(Struct, frozen=True):
    team: str
    folder: str
    copies: list[Copy]


class ListHistory(Command[History]):
    """The manifest of the conversations that were imported."""

    route = "history/list"
    allowed = READERS


class RecordImport(Write[None]):
    """Add copies that the caller has made to the manifest. A source that is in it already adds nothing."""

    route = "history/import"
    allowed = OPERATORS

    copies: Annotated[list[Copy], Meta(max_length=1000)]

    def marks(self) -> Sequence[str]:
        return [source_mark(one.sha256) for one in self.copies]
