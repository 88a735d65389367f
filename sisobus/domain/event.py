"""What every event carries."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import ClassVar

from msgspec import Struct

EPOCH = datetime.fromtimestamp(0, UTC)


class Event(Struct, kw_only=True, omit_defaults=True, gc=False):
    """A fact on a log. `decide` fills in an event's own fields; `rules.handle` stamps these."""

    version: ClassVar[int] = 1
    """Raise it when the shape changes, and add the conversion to `catalogue.UPGRADES`."""
    marked: ClassVar[bool] = False
    """Whether it has `marks`. Asking every event for them would slow a replay."""

    seq: int = 0
    v: int = 0
    at: datetime = EPOCH
    actor: str = ""
    commit: str = ""
    """Names the append that stored the event: the installation's id, then random digits."""
    cause: int | None = None
    key: str | None = None
    """With `fingerprint` and `count`, only on the first event of a command."""
    fingerprint: str | None = None
    count: int = 1

    def concerns(self) -> Sequence[str]:
        """The agents and inboxes whose state this event touches."""
        return ()

    def refers_to(self) -> Sequence[int]:
        """The earlier messages on whose trail this event belongs."""
        return ()

    def marks(self) -> Sequence[str]:
        """Further terms by which the history index finds it. Each starts with `~`, as no name does."""
        return ()


class AgentEvent(Event):
    agent: str

    def concerns(self) -> Sequence[str]:
        return (self.agent,)


Record = tuple[Event, bytes]
"""An event with its free text. The text is kept apart so that the fold never sees it."""


def type_of(event: Event | type[Event]) -> str:
    return str(event.__struct_config__.tag)
