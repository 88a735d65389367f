from typing import Protocol

from msgspec import Struct

from sisobus.domain.effects.state import Attempt
from sisobus_workers.job import Job
from sisobus_workers.panes.tmux import LivePane


class CannotStart(Exception):
    """The spawn has failed for a reason that trying again will not remove."""


class Ready(Struct):
    session: str | None = None


class Trace(Struct):
    """What an earlier attempt left behind. With nothing set, the answer is "unknown, wait"."""

    sent: bool = False
    received: list[str] = []
    lost: str = ""
    """Why the mail must go again."""
    certain: bool = False
    """Whether lost mail is known not to have arrived. If not, it goes again as a possible repeat."""


class Harness(Protocol):
    channel: str
    gives_receipts: bool

    def command(self, job: Job) -> list[str]: ...

    def ready(self, job: Job, pane: LivePane) -> Ready | None:
        """None means not yet."""

    def prepare(self, job: Job, pane: LivePane) -> str | None:
        """The mark that `trace` will need for an attempt made now, or None if now is not the time."""

    def send(self, job: Job, pane: LivePane, text: str, attempt: int) -> None: ...

    def trace(self, job: Job, pane: LivePane | None, attempt: Attempt) -> Trace: ...
