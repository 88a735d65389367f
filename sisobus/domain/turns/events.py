from collections.abc import Sequence
from datetime import datetime

from sisobus.domain.event import AgentEvent
from sisobus.domain.turns.state import Stop


class TurnEnded(AgentEvent, tag="turn.ended"):
    """A turn that mail began is over. Turns that a person begins are not recorded."""

    stop: Stop


class TurnFailed(AgentEvent, tag="turn.failed"):
    """A turn that mail began died on a rate limit or an API error, which is the body. It is woken at `retry_at`."""

    retry_at: datetime


class AwaitBegan(AgentEvent, tag="await.began"):
    """The actor wants to hear of the agent's next stop."""

    detached: bool = False


class AwaitEnded(AgentEvent, tag="await.ended"):
    """The agent stopped, or the wait was cancelled. The body is a detail, such as why it is gone."""

    wait: int
    stop: Stop

    def refers_to(self) -> Sequence[int]:
        return (self.wait,)


class StopHeard(AgentEvent, tag="await.heard"):
    """The waiter has this stop, and is not told of it again."""

    waiter: str
    marker: str


class AgentSnagged(AgentEvent, tag="agent.snagged"):
    """It waits at a dialog, or cannot be parked for a pause, and the operator is told. With no reason, that is over."""

    reason: str = ""
