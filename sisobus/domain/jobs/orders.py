"""The words of a work order."""

from typing import Self, cast

from msgspec import Struct

from sisobus.domain.agents.roster import jobs_of
from sisobus.domain.agents.state import Agent
from sisobus.domain.command import Role
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Refused
from sisobus.domain.ids import id_of, seq_of
from sisobus.domain.intents.citing import cited_intent, provenance
from sisobus.domain.jobs.commands import Brief
from sisobus.domain.jobs.state import Order
from sisobus.domain.messages.decide import cited_mail
from sisobus.domain.messages.events import HandoffSubmitted
from sisobus.domain.names import ZERO, first_line, quoted
from sisobus.domain.tasks.board import end_of, task_id
from sisobus.domain.tasks.events import TaskEnded
from sisobus.domain.tasks.state import Task
from sisobus.domain.text import start_of

QUOTE_CHARACTERS = 16_000


class Reader(Struct):
    """Whom a brief is for. They may be joining in the same command."""

    name: str
    role: Role
    parent: str | None
    domain: str | None

    @classmethod
    def of(cls, agent: Agent) -> Self:
        return cls(agent.name, agent.role, agent.parent, agent.domain)


def _quote(heading: str, text: str, whole: str) -> str:
    """Each line is marked, so that quoted words cannot pass for a part of the order."""
    cut = len(text) > QUOTE_CHARACTERS
    lines = (f"{start_of(text, QUOTE_CHARACTERS)}..." if cut else text).splitlines()
    rest = [f"(That is its start. `{whole}` gives all of it.)"] if cut else []
    return "\n".join([heading, *[f"> {line}".rstrip() for line in lines], *rest])


def _quote_mail(draft: Draft, heading: str, seq: int) -> str:
    text, id = draft.text(seq), id_of(draft.context.past[seq])
    return _quote(f"{heading} ({id}):", text, f"sisobus message {id}")


def handoff_named(draft: Draft, asked: str) -> HandoffSubmitted:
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


def background(draft: Draft, brief: Brief, reader: Reader, task: Task | None, again: bool) -> list[str]:
    """What the reader needs in order to start on this brief alone."""
    state, parts = draft.state, list[str]()
    old = task is not None and task.seq <= state.seq
    if task and old and not again and "\n\n" in (text := draft.text(task.seq)):
        parts.append(_quote(f"Task {task.id} says:", text.partition("\n\n")[2], f"sisobus task show {task.id}"))
    if (intent := brief.intent or (task.terms.authority.intent if task else None)) and (brief.intent or not again):
        recorded = cited_intent(intent, state, draft.context)
        title = f"The operator's words, {provenance(recorded)} ({intent}):"
        parts.append(_quote(title, draft.text(recorded.seq), f"sisobus message {intent}"))
        if task and task.terms.authority.intent == id_of(recorded) and (span := task.terms.authority.passage):
            part = draft.text(recorded.seq)[slice(*span)]
            parts.append(_quote("Of those, this task is for:", part, f"sisobus intent show {intent}"))
    if brief.critique is not None:
        work = handoff_named(draft, brief.critique)
        if work.sender == reader.name:
            raise Refused("own_work", f"That is {reader.name}'s own work. Ask someone else for the critique.")
        where = f", in {state.workspaces[work.task].path}" if work.task in state.workspaces else ""
        parts.append(_quote_mail(draft, f"Critique this work of {work.sender}{where}. Change no file", work.seq))
    earlier = handoff_named(draft, brief.carry).seq if brief.carry else None
    if earlier is None and task and not again:
        earlier = task.handoff or (None if jobs_of(reader.name, state) else state.legacies.get(reader.domain or ""))
    if earlier:
        parts.append(_quote_mail(draft, "The handoff that you start from", earlier))
    if task and task.rejection and not again:
        parts.append(_quote_mail(draft, "It was rejected", task.rejection))
    return parts


def heading(draft: Draft, job: str, order: Order, reader: Reader, task: Task | None, folder: str | None) -> str:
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
        plane = state.plane.key_of_task(task.id) or by.tracker
        plane = plane or (state.plane.key_of_intent(seq_of(by.intent)) if by.intent else None)
        lines += [f"{what}: {it}" for what, it in (("Intent", by.intent), ("Plane", plane), ("Issue", by.issue)) if it]
    if folder:
        lines.append(f"Workspace: {folder}. Work only there, and commit on its branch if you can.")
    if order.files and reader.role != "arm":
        lines.append(f"Change only: {', '.join(order.files)}")
    if order.every_minutes:
        lines.append(f"Cadence: `sisobus report` at least every {order.every_minutes:g} minutes until you finish.")
    more = " --evidence TEXT --remains TEXT" if reader.role == "owner" else ""
    if reader.role == "owner" and state.manifest.browser and state.manifest.browser.require_screenshot:
        lines.append("This team requires a screenshot: `sisobus browse open URL`, then `sisobus browse screenshot`.")
        lines.append(f"To finish: `sisobus handoff TEXT{more} --screenshot ID --job {job}`.")
    else:
        lines.append(
            f"To finish: `sisobus handoff TEXT{more} --job {job}`, or end your reply with `[RESULT {job}] summary`."
        )
    lines.append("If it cannot be done, add `--failed`, or start that summary with FAILED.")
    return "\n".join(lines)
