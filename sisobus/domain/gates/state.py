from datetime import datetime
from typing import Literal

from msgspec import Struct

Kind = Literal["action", "plan", "command", "signal", "exchange"]


class Request(Struct, frozen=True, omit_defaults=True):
    """Something that waits for a decision. Its words are the body of the event that asked."""

    kind: Kind
    by: str
    role: str
    reviewer: str
    """They decide, or anyone above them."""
    route: str = ""
    subject: str = ""
    """Whom an action is about, the other party of an exchange, or the hash of a command."""
    confidence: float | None = None
    stops: str | None = None
    """This agent and those under it do nothing until it is decided."""
    paths: tuple[str, ...] = ()
    task: str | None = None
    aims: tuple[str, ...] = ()
    """What an action's words meant when it was held. It is carried out only while they still do."""
    wording: str = ""
    """A hash of an action, without its confidence."""


class Approval(Struct):
    id: str
    seq: int
    at: datetime
    request: Request


class Gates(Struct):
    waiting: dict[str, Approval] = {}
    granted: dict[str, Request] = {}
    """Plans that hold, and commands that may be run once."""
    denied: dict[str, Request] = {}
    """The last actions that were."""
    asked: list[int] = []
    """For approval number N, at N - 1, the event that asked for it or, later, decided it."""
    interrupted: dict[str, None] = {}
    """Who was told to pause or stop, and so must be told to go on."""


class Said(Struct, gc=False):
    seq: int
    at: datetime
    wakes: tuple[datetime, ...] = ()
    """The recent times at which one of the two answered the other."""
