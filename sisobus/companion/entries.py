"""The file of one intent, brief or handoff, and its line in the index."""

from collections.abc import Sequence
from datetime import UTC
from typing import NamedTuple

from msgspec.structs import asdict

from sisobus.companion.chronicle import Ask, Paper, Past
from sisobus.companion.folder import File
from sisobus.companion.markup import VISIBILITY, fenced, front_matter, inline, json_line, minute, page, row
from sisobus.domain.companion.decide import spans_of
from sisobus.domain.names import first_line
from sisobus.domain.tasks.commands import TaskView
from sisobus.domain.text import start_of

EARLIER = "earlier_"
"""Before each fact that was imported, since T1 of another team is not T1 of this one."""
INTENT_HEADS = ("Said (UTC)", "Status", "Plane", "Tasks", "Words")
PAPER_HEADS = ("Written (UTC)", "From", "To", "Task", "Plane", "Outcome", "Words")
ASIDE_CHARACTERS = 400


class Entry(NamedTuple):
    file: File
    row: str
    json: str = ""


def plane_of(task: TaskView) -> str | None:
    return task.plane or task.tracker


def task_name(task: TaskView) -> str:
    return f"{task.id} ({inline(key)})" if (key := plane_of(task)) else task.id


def _earlier(past: Past | None) -> dict[str, str]:
    return {"origin": past.origin, **{EARLIER + name: fact for name, fact in past.facts.items()}} if past else {}


def _section(title: str, blocks: Sequence[str], between: str = "\n") -> str:
    return f"## {title}\n\n{between.join(blocks)}" if blocks else ""


def _link(label: str, path: str) -> str:
    return f"[{label}]({path.partition('/')[2]})"


def intent_entry(ask: Ask, tasks: list[TaskView], papers: list[Paper]) -> Entry:
    one = ask.intent
    assert one is not None
    at, reason = one.at.astimezone(UTC), ask.reason if one.status == "dismissed" else ""
    facts = {
        "id": one.id,
        "team": one.team,
        "at": at,
        "status": one.status,
        "plane": ask.plane,
        **{name: getattr(one, name) for name in ("kind", "source", "by", "to", "session", "redacted", "cut")},
        "identity": ask.identity,
        "tasks": ", ".join(one.tasks),
        "unfinished": ", ".join(task.id for task in tasks if task.status not in ("completed", "dissolved")),
        "uncovered": " ".join(f"{start}-{end}" for start, end in spans_of(one.uncovered, one.text)),
    }
    text = page(
        front_matter(facts | _earlier(ask.past)),
        f"# Intent {one.id}" + (f" ({inline(ask.plane)})" if ask.plane else ""),
        fenced(one.text),
        _section("Dismissed", [fenced(reason)] if reason else []),
        _section("No task is for", list(map(fenced, one.uncovered)), "\n\n"),
        _section("Tasks", [f"- {task_name(task)}, {task.status}: {inline(task.title)}" for task in tasks]),
        _section("Briefs and handoffs", [f"- {minute(p.at)} [{p.kind} {p.id}](../{p.path})" for p in papers]),
    )
    words = start_of(one.text, ASIDE_CHARACTERS) if one.status == "set_aside" else one.text
    status = "**missed**" if one.missed else one.status.replace("_", " ")
    cells = status, inline(ask.plane or ""), ", ".join(one.tasks), inline(first_line(one.text))
    flat = VISIBILITY | asdict(one) | {"at": at, "text": words, "plane": ask.plane, "file": ask.path}
    return Entry(File.of(text), row(_link(minute(at), ask.path), *cells), json_line(flat))


def _gist(paper: Paper) -> str:
    """A brief's own words come after its background."""
    return first_line(paper.text.partition(f"\n\nThe brief, from {paper.sender}:\n")[2] or paper.text)


def paper_entry(paper: Paper, team: str, task: TaskView | None, intent: tuple[str, str, str | None] | None) -> Entry:
    """`intent` is its id, its path and its key in Plane."""
    plane = (task and plane_of(task)) or (paper.past and paper.past.plane) or (intent and intent[2]) or ""
    facts = {
        "id": paper.id,
        "team": team,
        "at": paper.at.astimezone(UTC),
        "from": paper.sender,
        "to": paper.to,
        "job": paper.job,
        "task": paper.task,
        "intent": intent and intent[0],
        "plane": plane,
        "outcome": paper.outcome,
    }
    about = [
        *([f"- Task {task_name(task)}: {inline(task.title)}"] if task else []),
        *(
            [f"- Intent [{intent[0]}](../{intent[1]})" + f" ({inline(intent[2] or '')})" * bool(intent[2])]
            if intent
            else []
        ),
    ]
    text = page(
        front_matter(facts | _earlier(paper.past)),
        f"# {paper.kind.title()} {paper.id}",
        "\n".join(about),
        fenced(paper.text),
        _section("Rejected", [fenced(paper.reason)] if paper.reason and paper.outcome == "rejected" else []),
    )
    cells = paper.sender, paper.to, paper.task or "", plane, paper.outcome, _gist(paper)
    return Entry(File.of(text), row(_link(minute(paper.at), paper.path), *map(inline, cells)))
