from typing import Literal

from msgspec import Struct

from sisobus.domain import limits
from sisobus.domain.command import LEADS, Seconds, Write
from sisobus.domain.turns.state import How


class Awaited(Struct, frozen=True):
    name: str
    stop: How | Literal["detached"]
    detail: str = ""
    message: str | None = None
    """The id of the message that was sent first."""


class Await(Write[Awaited]):
    """Send `text`, if any, and return when an agent under you next stops, blocks on a dialog or is gone.

    With `detach`, return at once: the stop arrives as a message.
    """

    route = "await"
    method = "await_agent"
    allowed = LEADS
    harmless = True

    name: str
    text: str | None = None
    detach: bool = False
    wait: Seconds = limits.WAIT_SECONDS

    def patience(self) -> float:
        return 0 if self.detach else self.wait


class CancelWait(Write[None]):
    """Only the hub issues it, when a caller has stopped waiting."""

    allowed = LEADS

    name: str
    began: int


class HearStop(Write[None]):
    """Only the hub issues it, just before it answers a caller who is still there."""

    allowed = LEADS

    name: str
    marker: str
