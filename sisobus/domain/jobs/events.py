from collections.abc import Sequence
from datetime import datetime

from sisobus.domain.event import AgentEvent, Event
from sisobus.domain.intents.events import intent_marks
from sisobus.domain.jobs.state import Order


class JobEvent(AgentEvent):
    job: str


class JobOpened(JobEvent, tag="job.opened"):
    """The next event is its brief. A further brief on the same task opens the same job again."""

    marked = True

    order: Order

    def marks(self) -> Sequence[str]:
        return intent_marks(self.order.intent)


class JobStalled(JobEvent, tag="job.stalled"):
    """The agent is idle, has not answered and waits for nobody. Its sender is told."""


class ResultRefused(JobEvent, tag="job.result_refused"):
    """The closing line of a reply could not be taken as the handoff. The agent is told why."""

    marker: str


class ReportOverdue(JobEvent, tag="job.report_overdue"):
    """The agent is reminded of its cadence."""


class JobCancelled(JobEvent, tag="job.cancelled"):
    """It ended without being accepted."""

    reason: str


class Outcome(JobEvent, kw_only=True):
    by: str
    request: int | None = None
    """The `accept` that waited for a landing."""

    def refers_to(self) -> tuple[int, ...]:
        return (self.request,) if self.request else ()


class HandoffAccepted(Outcome, tag="handoff.accepted", kw_only=True):
    """The job is over."""

    task: str | None = None
    awaited: bool = True
    """Whoever accepted it is still there to see the answer."""
    branch: str | None = None
    landed: str | None = None
    """The commit, unless there were no changes."""
    base: str | None = None


class AcceptFailed(Outcome, tag="handoff.accept_failed"):
    """The work did not pass a check, the gate or the landing. The body says how. The handoff still waits."""


class CheckpointSaved(AgentEvent, tag="checkpoint.saved"):
    """The body is what the agent's next life should know."""


class ScheduleEvent(Event):
    schedule: str


class BriefScheduled(ScheduleEvent, tag="schedule.set"):
    """The body is the brief command, as JSON."""

    sender: str
    role: str
    to: str
    due: datetime
    cron: str | None = None
    zone: str = "UTC"


class ScheduleFired(ScheduleEvent, tag="schedule.fired"):
    """Its time came, though the run may have been `skipped`. With no `due` it is over."""

    due: datetime | None = None
    skipped: str = ""
    """Why no brief went this time."""


class ScheduleCancelled(ScheduleEvent, tag="schedule.cancelled"):
    """It will not fire again."""
