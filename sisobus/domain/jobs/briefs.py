"""From a brief to a job, its task and its work order."""

import hashlib

from msgspec import structs

from sisobus.domain.agents.events import SpawnRequested
from sisobus.domain.agents.roster import jobs_of
from sisobus.domain.agents.seats import check_may_come_back
from sisobus.domain.agents.state import Agent
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.gates.standing import check_not_cut
from sisobus.domain.ids import id_at, id_of
from sisobus.domain.intents.citing import cited_intent
from sisobus.domain.jobs import orders
from sisobus.domain.jobs.commands import Brief
from sisobus.domain.jobs.events import JobOpened
from sisobus.domain.jobs.orders import Reader
from sisobus.domain.jobs.parts import files_of
from sisobus.domain.jobs.state import Order
from sisobus.domain.limits import body_of
from sisobus.domain.messages.addressing import check_room
from sisobus.domain.messages.events import BriefIssued
from sisobus.domain.names import first_line
from sisobus.domain.paths import inside
from sisobus.domain.state import State
from sisobus.domain.tasks import adding
from sisobus.domain.tasks.board import check_ready, held_by, open_task
from sisobus.domain.tasks.commands import AddTask
from sisobus.domain.tasks.decide import check_free
from sisobus.domain.tasks.events import TaskAdded, TaskAssigned, TaskReleased
from sisobus.domain.tasks.state import Authority, Task
from sisobus.domain.usage.stops import check_budget, check_has_room
from sisobus.domain.workspaces.decide import provide

DO_THE_TASK = "Do the task above."
MOST_JOBS = 100
"""Open ones, for each agent."""


def job_id(draft: Draft, to: str, text: str) -> str:
    content = f"{draft.state.team} {draft.seq} {to} {text}".encode()
    while (id := f"JOB-{hashlib.sha256(content).hexdigest()[:6].upper()}") in draft.state.jobs:
        content += b" "
    return id


def task_for(draft: Draft, brief: Brief, reader: Reader, fresh: bool = False) -> Task | None:
    """The task that this brief gives its reader to finish, which is made if an owner has none."""
    state = draft.state
    if brief.critique is not None:
        return None
    handed_off = {job.order.task for job in jobs_of(reader.name, state) if job.handoff and job.order.holds}
    own = [] if fresh or brief.intent else [one for one in held_by(reader.name, state) if one.id not in handed_off]
    if brief.task is not None:
        task = open_task(brief.task, state)
        if task.id in handed_off:
            raise Refused("handed_off", f"{reader.name} has handed off {task.id}. Accept or reject that first.")
        if reader.role == "arm" and task.assignee and task.assignee == reader.parent:
            return None
        if not any(released.task == task.id for released in draft.made(TaskReleased)):
            check_free(task, reader.name)
        if task.assignee != reader.name and not task.failed:
            check_ready(task)
        return task
    if reader.role != "owner":
        return None
    if len(own) > 1:
        raise Refused(
            "ambiguous_task", f"{reader.name} holds {', '.join(one.id for one in own)}. Say which, with --task."
        )
    if own:
        return own[0]
    domain = reader.domain if reader.domain in state.manifest.domains else None
    title = first_line(brief.text.lstrip("# \t\r\n")) or "A brief"
    try:
        return adding.add(
            draft, AddTask(title, "" if title == brief.text.strip() else brief.text, intent=brief.intent, domain=domain)
        )
    except Denied as error:
        advice = "Give --task, or --intent to make a task of the operator's words (`sisobus intent list`)."
        raise Denied(error.code, f"An owner's brief must cite its task. {advice}") from error


def must_move(agent: Agent, task: Task, state: State) -> bool:
    """It sits in another task's workspace, or its sandbox would keep it out of this one's."""
    if (
        agent.launch is None
        or not agent.resumable
        or agent.state not in ("running", "parked")
        or not task.terms.repository
    ):
        return False
    holders = [one.task for one in state.workspaces.values() if inside(one.path, agent.launch.cwd)]
    return task.id not in holders and (bool(holders) or agent.launch.harness == "codex")


def why_it_cannot_move(agent: Agent, state: State) -> str | None:
    turns = state.turns[agent.name]
    if jobs_of(agent.name, state) or (agent.state == "running" and (turns.answering or turns.handover)):
        return f"{agent.name} is busy, and must be started anew to work in another workspace"
    return None


def _move_in(draft: Draft, agent: Agent, folder: str) -> int:
    launch = agent.launch
    assert launch is not None
    if reason := why_it_cannot_move(agent, draft.state):
        raise Refused("agent_busy", f"{reason}. `sisobus task assign` keeps a task for it until it is free.")
    check_may_come_back(draft, agent.name, agent.domain)
    moved = structs.replace(launch, cwd=folder, trusted=(folder, *[one for one in launch.trusted if one != launch.cwd]))
    return draft.add(SpawnRequested(agent.name, moved, by_mail=True))


def issue(
    draft: Draft,
    brief: Brief,
    reader: Reader,
    life: int | None = None,
    task: Task | None = None,
    schedule: str | None = None,
) -> None:
    """`task` is given where `task_for` has been asked already."""
    state, sender = draft.state, draft.context.caller.name
    body_of(brief.text.strip())
    check_room(state, reader.name)
    check_not_cut(state, sender, reader.name)
    if len(earlier := jobs_of(reader.name, state)) >= MOST_JOBS:
        raise Denied("too_many_jobs", f"{reader.name} is at its limit of {MOST_JOBS} open jobs. Let it finish some.")
    files = (*(files_of(brief.text) if reader.role == "arm" else ()), *brief.files)
    task = task or task_for(draft, brief, reader, fresh=schedule is not None)
    holds, folder = task is not None, None
    same = next((job for job in earlier if task and job.order.held == task.id), None)
    if task:
        folder = provide(draft, task)
        if folder and not (life or same) and must_move(state.agents[reader.name], task, state):
            life = _move_in(draft, state.agents[reader.name], folder)
        if task.assignee != reader.name or task.blocked:
            draft.add(TaskAssigned(task.id, reader.name, cause=task.seq))
    elif brief.task is not None:
        task = open_task(brief.task, state)
    elif brief.critique is not None:
        task = state.board.open.get(orders.handoff_named(draft, brief.critique).task or "")
    elif reader.role == "arm":
        task = next(reversed(held_by(reader.parent or "", state)), None)
    check_budget(state, f"task:{task.id}" if task else None)
    if life is None:
        check_has_room(reader.name, state)
    authority = task.terms.authority if task else Authority()
    intent = cited_intent(brief.intent, state, draft.context) if brief.intent else None
    order = Order(
        sender=sender,
        thread=id_at(draft.seq + 1, draft.context.commit),
        task=task.id if task else None,
        holds=holds,
        own_task=bool(task and any(added.task == task.id for added in draft.made(TaskAdded))),
        life=life,
        files=files or (same.order.files if same else ()),
        critique=brief.critique is not None,
        every_minutes=brief.report_every_minutes or (same.order.every_minutes if same else 0),
        schedule=schedule,
        intent=id_of(intent) if intent else authority.intent,
    )
    id = same.id if same else job_id(draft, reader.name, brief.text)
    # An arm is told its job and no more, since it is to use no judgement.
    background = orders.background(
        draft, brief, reader, task if holds else None, again=same is not None and life is None
    )
    sections = [
        orders.heading(draft, id, order, reader, task, folder),
        *background,
        f"The brief, from {sender}:\n{brief.text}",
    ]
    body, above = "\n\n".join(sections).encode(), state.agents.get(sender)
    cause = task.seq if task and holds else (above.brief if above else None) or life
    if intent and not (authority.passage and authority.intent == id_of(intent)):  # Or it would cover all of that.
        cause = intent.seq
    draft.add(JobOpened(reader.name, id, order, cause=cause))
    draft.add(BriefIssued(sender, reader.name, len(body), cause=cause), body)
