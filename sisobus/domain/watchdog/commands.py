from datetime import datetime
from typing import Literal

from msgspec import Struct

from sisobus.domain.agents.state import AgentState
from sisobus.domain.command import LEADS, OPERATORS, READERS, THE_TOP, WORKERS, Command, Seconds, Write
from sisobus.domain.effects.work import Ref
from sisobus.domain.watchdog.state import Condition, Recovery

EXAMINE_SECONDS = 5
"""How long `health` waits for the workers. After that it gives what is known, and how old that is."""


class Health(Struct, frozen=True):
    name: str
    state: AgentState
    health: Condition | None
    """None for an agent that has no pane to look at yet, or none at all."""
    evidence: list[str]
    action: str = ""
    """What the watchdog has done about it, or will do."""
    examined: datetime | None = None


class Checkup(Struct, frozen=True):
    agents: list[Health]
    recovery: Recovery | None
    """From the last outage."""
    takeover: Recovery | None
    """What this hub found when it began."""


class ShowHealth(Command[Checkup]):
    """Whether each agent is viable, idle, blocked, rate-limited, stale, wedged, parked or gone, with the evidence."""

    route = "health"
    method = "health"
    allowed = LEADS | READERS | THE_TOP
    harmless = True

    name: str | None = None

    def patience(self) -> float:
        return EXAMINE_SECONDS


class Restarted(Struct, frozen=True):
    name: str
    outcome: Literal["restarted", "planned"]


class Restart(Write[Restarted]):
    """Restart yourself or an agent under you once it is at rest, keeping its conversation and mail.

    With `fresh` it first saves a checkpoint, and then begins a new conversation. `now` waits for neither.
    """

    route = "restart"
    allowed = LEADS | THE_TOP
    work = "starts"

    name: str
    fresh: bool = False
    now: bool = False
    wait: Seconds = 60


class Vitals(Struct, frozen=True):
    """One look at a running agent. It holds no time, since only the hub's steady clock is trusted."""

    sight: Literal["idle", "failed", "busy", "blocked", "unknown"]
    detail: str = ""
    progress: str = ""
    """Changes when its transcript grows or, for a `command` program, when it runs."""
    screen: int = 0
    call: str = ""
    """The tool call that its transcript shows as unfinished."""
    process: str = ""
    """One that it started, and that a restart would end."""
    deaf: str = ""
    """Positive evidence that it takes no input."""
    retrying: bool = False
    watched: bool = False
    box: Literal["empty", "draft", "hidden"] = "empty"


class RecordVitals(Command[bool]):
    """The result says whether anything was stored because of them."""

    route = "worker/vitals"
    allowed = WORKERS

    ref: Ref
    vitals: Vitals


class Treat(Write[None]):
    """Only the hub issues it, with its verdict on the latest vitals."""

    allowed = OPERATORS

    ref: Ref
    vitals: Vitals
    condition: Condition
    evidence: list[str]
    lasting: bool


class ReportRecovery(Write[None]):
    """Only the hub issues it, once it knows whose panes outlived an outage."""

    allowed = OPERATORS

    kept: tuple[str, ...]
