"""Commands about tasks, jobs and approvals whose answer is read back from the log, or is waited for."""

import time
from functools import partial

from sisobus.domain.errors import Refused
from sisobus.domain.event import type_of
from sisobus.domain.gates import approvals
from sisobus.domain.gates.commands import ApprovalView, Decide
from sisobus.domain.jobs.commands import Accept, Accepted
from sisobus.domain.jobs.events import AcceptFailed, HandoffAccepted
from sisobus.domain.registry import Context
from sisobus.domain.state import State
from sisobus.domain.tasks import commands as tasks
from sisobus.domain.tasks.board import list_tasks, task_id, views
from sisobus.domain.tasks.events import TaskAdded, TaskDissolved
from sisobus.domain.tasks.waves import is_ready
from sisobus.domain.workspaces.events import LandingRequested
from sisobus.domain.workspaces.state import PREFIX
from sisobus.hub.handlers.base import HANDLERS, Call, handles


@handles(tasks.AddTask)
@handles(tasks.ImportTasks)
async def add_tasks(command: tasks.AddTask | tasks.ImportTasks, call: Call) -> object:
    ids = [event.task for event in (await call.write(command)).events if isinstance(event, TaskAdded)]
    found = await call.ask(partial(views, ids))
    return found[0] if isinstance(command, tasks.AddTask) else found


@handles(tasks.ListTasks)
async def list_page(query: tasks.ListTasks, call: Call) -> list[tasks.TaskView]:
    def ask(state: State, context: Context) -> list[tasks.TaskView]:
        told_apart = query.status in ("completed", "dissolved")
        dissolved = call.writer.projection.index.find(type_of(TaskDissolved)) if told_apart else ()
        return list_tasks(query, set(dissolved), state, context)

    return await call.ask(ask)


async def change_task(command: tasks.TaskCommand, call: Call) -> tasks.TaskView:
    await call.write(command)
    return await call.ask(lambda state, context: views([task_id(command.id, state)], state, context)[0])


HANDLERS.update(dict.fromkeys(tasks.TaskCommand.__subclasses__(), change_task))


@handles(Decide)
async def decide(command: Decide, call: Call) -> ApprovalView:
    await call.write(command)
    return await call.ask(partial(approvals.view, command.id))


def _is_landing(request: LandingRequested, state: State) -> bool:
    workspace = state.workspaces.get(request.task)
    return workspace is not None and workspace.acceptance is not None and workspace.acceptance.seq == request.seq


@handles(Accept)
async def accept(command: Accept, call: Call) -> Accepted:
    events = (await call.write(command)).events
    outcome = next(event for event in events if isinstance(event, (HandoffAccepted, LandingRequested)))
    if isinstance(request := outcome, LandingRequested):
        while _is_landing(request, state := await call.writer.settled()):
            # The log says until when this caller waits, so that exactly one of the answer and a notice tells them.
            if (left := request.until.timestamp() - time.time()) <= 0:
                job = state.jobs.get(request.job)
                return Accepted(request.job, job.agent if job else "", request.task, landing=True)
            await call.bus.waiting.until_touched(state.team, PREFIX + request.task, left)
        [(ended, account)] = await call.writer.reader.get(call.writer.projection.index.find(request.seq))
        if isinstance(ended, AcceptFailed):
            advice = f"Nothing has landed. Put that right and accept again, or `sisobus reject {request.job} REASON`."
            raise Refused("not_landed", f"{account.decode()}\n{advice}")
        assert isinstance(ended, HandoffAccepted)
        outcome = ended
    assert isinstance(outcome, HandoffAccepted)
    ready = tuple(task.id for task in (await call.writer.settled()).board.open.values() if is_ready(task))
    return Accepted(
        outcome.job, outcome.agent, outcome.task, False, outcome.branch, outcome.landed, outcome.base, ready[:20]
    )
