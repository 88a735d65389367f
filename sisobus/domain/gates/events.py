from collections.abc import Sequence

from sisobus.domain.event import Event
from sisobus.domain.gates.state import Request
from sisobus.domain.names import EVERYONE


class ApprovalEvent(Event):
    approval: str


class ApprovalRequested(ApprovalEvent, tag="approval.requested"):
    """The body is the held command as JSON, or the words of the plan, shell command or signal."""

    request: Request
    interrupted: tuple[str, ...] = ()

    def concerns(self) -> Sequence[str]:
        return (self.request.by, EVERYONE) if self.request.stops else (self.request.by,)


class ApprovalDecided(ApprovalEvent, tag="approval.decided"):
    """Its cause is the request. The body is the decider's note."""

    approved: bool
    released: tuple[str, ...] = ()
    """Who was told to go on."""

    def concerns(self) -> Sequence[str]:
        return (EVERYONE,)


class ApprovalLapsed(ApprovalEvent, tag="approval.lapsed"):
    """Whoever asked was closed before it was decided."""


class ApprovalUsed(ApprovalEvent, tag="approval.used"):
    """The shell command that it allowed once has been let through."""


class SignalRaised(Event, tag="signal.raised"):
    """A concern for the operator that stops nobody. The body has it."""

    kind: str
