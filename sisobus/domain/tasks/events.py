from collections.abc import Sequence

from msgspec import Struct, field

from sisobus.domain.event import Event
from sisobus.domain.intents.events import intent_marks
from sisobus.domain.tasks.state import Terms


class TaskEvent(Event):
    task: str
    agent: str | None = None

    def concerns(self) -> Sequence[str]:
        return (self.agent,) if self.agent else ()


class TaskAdded(TaskEvent, tag="task.added", kw_only=True):
    """The body is its title, and under that its description. The agent is whom it is meant for."""

    marked = True

    terms: Terms
    imported: bool = False
    keeper: str | None = None
    news: bool = False

    def marks(self) -> Sequence[str]:
        return intent_marks(self.terms.authority.intent)


class TaskReserved(TaskEvent, tag="task.reserved"):
    """It goes to this agent once it is ready and they are free."""


class TaskAssigned(TaskEvent, tag="task.assigned"):
    """The agent claimed it, was briefed on it, or came back to it."""


class TaskReleased(TaskEvent, tag="task.released"):
    """The agent no longer holds it."""

    reason: str = ""
    for_anyone: bool = False
    """It is no longer meant for its member either."""


class TaskReordered(TaskEvent, tag="task.reordered"):
    """It comes after these now, and no others."""

    after: tuple[str, ...] = ()


class TaskBlocked(TaskEvent, tag="task.blocked"):
    """It cannot go on. The body says what it waits for."""


class TaskReopened(TaskEvent, tag="task.reopened"):
    """It is no longer blocked by hand, or failed."""


class TaskFailed(TaskEvent, tag="task.failed"):
    """The work on it failed. The body says why."""


class TaskEnded(TaskEvent, kw_only=True):
    added: int
    handoff: int | None = None


class TaskCompleted(TaskEnded, tag="task.completed"):
    """It is done."""


class TaskDissolved(TaskEnded, tag="task.dissolved"):
    """It will not be done. The body says why."""


class TaskRevived(TaskEvent, tag="task.revived", kw_only=True):
    """It had ended, and is open again because its work item is."""

    added: int
    terms: Terms
    handoff: int | None = None
    completed: bool = False


class Dispatched(Struct, frozen=True):
    task: str
    agent: str
    job: str


class WaveSent(Event, tag="task.wave_sent"):
    """Every ready task was dispatched, or is left waiting."""

    dispatched: tuple[Dispatched, ...] = ()
    waiting: dict[str, str] = field(default_factory=dict)
    """For the first of those, why."""


class TasksAnnounced(Event, tag="task.announced"):
    """Agent Zero was told that these can be dispatched."""

    tasks: tuple[str, ...]
