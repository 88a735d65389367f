"""From a brief to a job, its task and its work order."""

import hashlib
from typing import Self, cast

from msgspec import Struct, structs

from sisobus.domain.agents.events import SpawnRequested
from sisobus.domain.agents.seats import check_may_come_back
from sisobus.domain.agents.state import Agent
from sisobus.domain.command import Role
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.gates.standing import check_not_cut
from sisobus.domain.ids import id_at, id_of
from sisobus.domain.intents.decide import cited_intent, provenance
from sisobus.domain.jobs.commands import Brief
from sisobus.domain.jobs.events import JobOpened
from sisobus.domain.jobs.parts import files_of
from sisobus.domain.jobs.state import Job, Order
from sisobus.domain.limits import body_of
from sisobus.domain.messages.addressing import check_room
from sisobus.domain.messages.decide import cited_mail
from sisobus.domain.messages.events import BriefIssued, HandoffSubmitted
from sisobus.domain.names import ZERO, first_line, quoted
from sisobus.domain.paths import inside
from sisobus.domain.state import State
from sisobus.domain.tasks import adding
from sisobus.domain.tasks.board import check_ready, end_of, held_by, open_task, task_id
from sisobus.domain.tasks.commands import AddTask
from sisobus.domain.tasks.decide import check_free
from sisobus.domain.tasks.events import TaskAdded, TaskAssigned, TaskEnded, TaskReleased
from sisobus.domain.tasks.state import Task
from sisobus.domain.workspaces.decide import provide

DO_THE_TASK = "Do the task above."
QUOTE_CHARACTERS = 16_000
MOST_JOBS = 100
"""Open ones, for each agent."""


class Reader(Struct):
    """Whom a brief is for. They may be joining in the same command."""

    name: str
    role: Role
    parent: str | None
    domain: str | None

    @classmethod
    def of(cls, agent: Agent) -> Self:
        return cls(agent.name, agent.role, agent.parent, agent.domain)


def jobs_of(name: str, state: State) -> list[Job]:
    return [job for job in state.jobs.values() if job.agent == name]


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


def _quote(heading: str, text: str, whole: str) -> str:
    """Each line is marked, so that quoted words cannot pass for a part of the order."""
    lines = text[:QUOTE_CHARACTERS].splitlines()
    rest = [f"(That is its start. `{whole}` gives all of it.)"] if len(text) > QUOTE_CHARACTERS else []
    return "\n".join([heading, *[f"> {line}".rstrip() for line in lines], *rest])


def _quote_mail(draft: Draft, heading: str, seq: int) -> str:
    text, id = draft.text(seq), id_of(draft.context.past[seq])
    return _quote(f"{heading} ({id}):", text, f"sisobus message {id}")


def _handoff_named(draft: Draft, asked: str) -> HandoffSubmitted:
    state, seq = draft.state, None
    if asked in state.agents:
        seq = next((job.handoff for job in reversed(jobs_of(asked, state)) if job.handoff), None)
    elif asked.upper() in state.jobs:
        seq = state.jobs[asked.upper()].handoff
    elif asked[:1] == "m" and "-" in asked:
        seq = cited_mail(asked, state, draft.context).seq
    elif asked.lstrip("Tt").isdigit():
        id = task_id(asked, state)
        draft.context.recall(state, [end := end_of(id, state)])
        seq = cast(TaskEnded, draft.context.past[end]).handoff if end else state.board.open[id].handoff
    draft.context.recall(state, [seq or 0])
    if not isinstance(handoff := draft.context.past.get(seq or 0), HandoffSubmitted):
        raise Refused("no_handoff", f"{quoted(asked)} is no handoff, nor an agent, job or task that has one. Check it.")
    return handoff


def _background(draft: Draft, brief: Brief, reader: Reader, task: Task | None, again: bool) -> list[str]:
    """What the reader needs in order to start on this brief alone."""
    state, parts = draft.state, list[str]()
    old = task is not None and task.seq <= state.seq
    if task and old and not again and "\n\n" in (text := draft.text(task.seq)):
        parts.append(_quote(f"Task {task.id} says:", text.partition("\n\n")[2], f"sisobus task show {task.id}"))
    if (intent := brief.intent or (task.terms.authority.intent if task else None)) and (brief.intent or not again):
        recorded = cited_intent(intent, state, draft.context)
        heading = f"The operator's words, {provenance(recorded)} ({intent}):"
        parts.append(_quote(heading, draft.text(recorded.seq), f"sisobus message {intent}"))
    if brief.critique is not None:
        work = _handoff_named(draft, brief.critique)
        if work.sender == reader.name:
            raise Refused("own_work", f"That is {reader.name}'s own work. Ask someone else for the critique.")
        where = f", in {state.workspaces[work.task].path}" if work.task in state.workspaces else ""
        parts.append(_quote_mail(draft, f"Critique this work of {work.sender}{where}. Change no file", work.seq))
    earlier = _handoff_named(draft, brief.carry).seq if brief.carry else None
    if earlier is None and task and not again:
        earlier = task.handoff or (None if jobs_of(reader.name, state) else state.legacies.get(reader.domain or ""))
    if earlier:
        parts.append(_quote_mail(draft, "The handoff that you start from", earlier))
    if task and task.rejection and not again:
        parts.append(_quote_mail(draft, "It was rejected", task.rejection))
    return parts


def _heading(draft: Draft, job: str, order: Order, reader: Reader, task: Task | None, folder: str | None) -> str:
    state = draft.state
    project = " ".join(filter(None, [state.manifest.project, state.manifest.code and f"({state.manifest.code})"]))
    lines = [
        f"WORK ORDER {job}: ACTION REQUIRED",
        f"For: {reader.name} ({reader.role}), team {state.team}{f', project {project}' if project else ''}",
        f"From: {order.sender}, in thread {order.thread}",
    ]
    if reader.role == "arm":
        owner = state.agents[reader.parent or ZERO]
        lines.append(f"OWNER PANE: {owner.pane.id if owner.pane and owner.in_a_pane else 'none'} ({owner.name})")
    if domain := state.manifest.domains.get(reader.domain or ""):
        lines.append(f"Domain: {reader.domain}. {domain.about}".rstrip())
    if task:
        by = task.terms.authority
        title = f", {first_line(draft.text(task.seq), 300)}" if task.seq <= state.seq else ""
        lines.append(f"Task: {task.id}{title}")
        lines += [
            f"{what}: {it}" for what, it in (("Intent", by.intent), ("Plane", by.tracker), ("Issue", by.issue)) if it
        ]
    if folder:
        lines.append(f"Workspace: {folder}. Work only there, and commit on its branch if you can.")
    if order.files and reader.role != "arm":
        lines.append(f"Change only: {', '.join(order.files)}")
    if order.every_minutes:
        lines.append(f"Cadence: `sisobus report` at least every {order.every_minutes:g} minutes until you finish.")
    more = " --evidence TEXT --remains TEXT" if reader.role == "owner" else ""
    lines.append(
        f"To finish: `sisobus handoff TEXT{more} --job {job}`, or end your reply with `[RESULT {job}] summary`."
    )
    lines.append("If it cannot be done, add `--failed`, or start that summary with FAILED.")
    return "\n".join(lines)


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
    same = next((job for job in earlier if task and job.order.holds and job.order.task == task.id), None)
    if task:
        folder = provide(draft, task)
        if folder and not (life or same) and must_move(state.agents[reader.name], task, state):
            life = _move_in(draft, state.agents[reader.name], folder)
        if task.assignee != reader.name or task.blocked:
            draft.add(TaskAssigned(task.id, reader.name, cause=task.seq))
    elif brief.task is not None:
        task = open_task(brief.task, state)
    elif brief.critique is not None:
        task = state.board.open.get(_handoff_named(draft, brief.critique).task or "")
    elif reader.role == "arm":
        task = next(reversed(held_by(reader.parent or "", state)), None)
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
    )
    id = same.id if same else job_id(draft, reader.name, brief.text)
    # An arm is told its job and no more, since it is to use no judgement.
    background = _background(draft, brief, reader, task if holds else None, again=same is not None and life is None)
    sections = [
        _heading(draft, id, order, reader, task, folder),
        *background,
        f"The brief, from {sender}:\n{brief.text}",
    ]
    body, above = "\n\n".join(sections).encode(), state.agents.get(sender)
    cause = task.seq if task and holds else (above.brief if above else None) or life
    if brief.intent:
        cause = cited_intent(brief.intent, state, draft.context).seq
    draft.add(JobOpened(reader.name, id, order, cause=cause))
    draft.add(BriefIssued(sender, reader.name, len(body), cause=cause), body)
