from datetime import datetime

from sisobus.domain.event import AgentEvent, Event
from sisobus.domain.watchdog.state import Fate, Recovery


class AgentPinged(AgentEvent, tag="agent.pinged"):
    """It is stale, and the next event asks it for a sign of life. The body is the evidence."""


class AgentWedged(AgentEvent, tag="agent.wedged"):
    """It takes no input, and the body is the evidence. It is restarted, unless `spared` says why not."""

    spared: str = ""


class AgentRevived(AgentEvent, tag="agent.revived"):
    """It was wedged and spared, and takes input again."""


class AgentInterrupted(AgentEvent, tag="agent.interrupted"):
    """Its pane host or machine went down."""

    reason: str
    fate: Fate
    effect: str | None = None
    """The one that was half-finished."""


class RecoveryReported(Event, tag="recovery.reported"):
    """Every agent has been looked at since an outage, and the operator is told."""

    recovery: Recovery


class RestartRequested(AgentEvent, tag="restart.requested"):
    """It is to be restarted once it is at rest and, if it `saves`, has made a checkpoint."""

    fresh: bool = False
    saves: bool = False


class RestartScheduled(AgentEvent, tag="restart.scheduled"):
    """A new life begins at `due`, or when the team is next free to work."""

    due: datetime
    reason: str
    failures: int = 0
    """Crashes and wedges in a row, with this one. 0 for a restart that is neither."""


class RestartAbandoned(AgentEvent, tag="restart.abandoned"):
    """A crash loop. The agent is not restarted until someone does that."""

    reason: str
    failures: int
