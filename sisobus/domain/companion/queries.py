"""What an export shows of the state, and when one is owed."""

from sisobus.domain.companion.commands import OpenJob, Overview, ReadTasks, ShowOverview, Teammate
from sisobus.domain.gates.holds import describe
from sisobus.domain.jobs.commands import Scheduled
from sisobus.domain.mirrors import Wanted, mirrors
from sisobus.domain.registry import Context, answers
from sisobus.domain.state import State
from sisobus.domain.tasks.board import task_id, views
from sisobus.domain.tasks.commands import TaskView
from sisobus.domain.teams.queries import members
from sisobus.domain.usage.commands import Grouping
from sisobus.domain.usage.queries import cost

_UNSHOWN = (
    "message.stored",
    "message.sent",
    "message.taken",
    "message.received",
    "attempt.began",
    "subscription.taken",
    "subscription.acked",
)
_GROUPINGS: tuple[Grouping, ...] = ("model", "agent", "day")
RECHECK_SECONDS = 300
"""For what changes with no event: the team's secrets, the end of a transcript, and the folder itself."""


@mirrors("export")
def wanted(state: State) -> Wanted | None:
    if state.manifest.companion is None:
        return None
    return Wanted(state.seq - sum([state.counts.get(name, 0) for name in _UNSHOWN]), RECHECK_SECONDS)


@answers(ReadTasks)
def read_tasks(query: ReadTasks, state: State, context: Context) -> list[TaskView]:
    return views([task_id(id, state) for id in query.ids], state, context, whole=True)


@answers(ShowOverview)
def overview(query: ShowOverview, state: State, context: Context) -> Overview:
    spent = {by: cost(by, [state], today="") for by in _GROUPINGS}
    return Overview(
        team=state.team,
        state=state.standing,
        agents=[Teammate(*[getattr(one, name) for name in Teammate.__struct_fields__]) for one in members(state)],
        jobs=[
            OpenJob(job.id, job.agent, job.order.task, job.order.thread, job.since, job.handoff is not None)
            for job in state.jobs.values()
        ],
        schedules=[
            Scheduled(one.id, one.to, one.sender, one.due, one.cron, one.zone) for one in state.schedules.values()
        ],
        approvals={one.id: describe(one.request) for one in state.gates.waiting.values()},
        usd=spent["model"].usd,
        cost={by: found.groups for by, found in spent.items()},
    )
