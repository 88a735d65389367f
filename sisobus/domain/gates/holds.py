"""Holding an action back: for the doubt of whoever asks for it, or because it is for humans only."""

from typing import Any

import msgspec

from sisobus.domain.agents.events import SpawnRequested
from sisobus.domain.agents.roster import lineage
from sisobus.domain.command import Write
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Record
from sisobus.domain.gates.events import ApprovalRequested
from sisobus.domain.gates.shell import reserved_by
from sisobus.domain.gates.standing import is_held
from sisobus.domain.gates.state import Request
from sisobus.domain.names import OPERATOR, ZERO, first_line
from sisobus.domain.registry import Context
from sisobus.domain.state import State
from sisobus.domain.tasks.events import TaskDissolved
from sisobus.domain.teams.events import TeamDissolved
from sisobus.domain.workspaces.events import LandingRequested

REVIEW, ESCALATE, STOP = 0.7, 0.5, 0.3
MOST_WAITING = 20
"""For each agent."""


def at_work(state: State, under: str, but: str) -> tuple[str, ...]:
    """Who must be told to pause or stop. Telling an idle agent would only cost it a turn."""
    briefed = {job.agent for job in state.jobs.values() if not job.handoff}
    briefed |= {task.assignee for task in state.board.open.values() if task.assignee and not task.handoff}
    return tuple(
        name
        for name, agent in state.agents.items()
        if agent.state in ("pulling", "starting", "running")
        and name != but
        and under in lineage(name, state)
        and not is_held(state, name)
        and (
            name in briefed
            or name == ZERO
            or ((turns := state.turns.get(name)) and (turns.answering or turns.handover))
        )
    )


def describe(request: Request) -> str:
    doubt = "" if request.confidence is None else f", at a confidence of {request.confidence:g}"
    action = " ".join(filter(None, [request.route.replace("/", " "), request.subject]))
    return {
        "action": f"{request.by} wants to `{action}`{doubt}",
        "plan": f"{request.by} has a plan" + (f" for {', '.join(request.paths[:5])}" if request.paths else ""),
        "command": f"{request.by} wants to run a command that is for humans only",
        "signal": f"{request.by} raised an integrity signal",
        "exchange": f"{request.by} and {request.subject} kept waking each other, and were cut off",
    }[request.kind]


def words_of(request: Request, body: str) -> str:
    """A held command is stored as JSON, and shown a field to a line."""
    if request.kind != "action":
        return body
    fields = msgspec.json.decode(body).items()
    return "\n".join(f"{name}: {value}" for name, value in fields if name not in ("home", "path", "umask", "here"))


def ask(draft: Draft, request: Request, body: str, cause: int | None = None) -> None:
    state = draft.state
    waiting = sum(one.request.by == request.by for one in state.gates.waiting.values())
    if waiting >= MOST_WAITING and request.kind != "exchange":
        raise Denied("too_many_requests", f"You have {MOST_WAITING} requests waiting. Wait for their verdicts.")
    id = f"A{len(state.gates.asked) + 1}"
    interrupted = at_work(state, request.stops, request.by) if request.stops else ()
    seq = draft.add(ApprovalRequested(id, request, interrupted, cause=cause), body)
    for name in interrupted:
        text = f"Stop now, and end your turn: {describe(request)}. You will be told when to go on ({id})."
        draft.tell(name, text, seq, urgent=True)
    whom = "The team" if request.stops == ZERO else f"{request.stops}, with those under it,"
    lines = [
        f"{id} waits for you: {describe(request)}.",
        *([f"{whom} is stopped until you decide."] if request.stops else []),
        *[f"> {first_line(line, 300)}" for line in words_of(request, body)[:4000].splitlines()[:20]],
        f"`sisobus approvals {id}` shows all of it. Decide with `sisobus approve {id} --team {state.team}`.",
    ]
    draft.tell(request.reviewer, "\n".join(lines), seq)


def held(requested: ApprovalRequested) -> Refused:
    """What the caller is told, once the request is on the log."""
    request = requested.request
    stopped = " You, and those under you, are stopped until then." if request.stops else ""
    return Refused(
        "held",
        f"Not done yet: it is held as {requested.approval}, for {request.reviewer} to decide.{stopped} "
        "Do not repeat it or go around it. A verdict will come by mail.",
    )


def _is_for_humans(command: Write[Any], records: list[Record], state: State) -> bool:
    reserved, events = state.manifest.human_only, [event for event, _ in records]
    if f"sisobus {command.route.replace('/', ' ')}" in reserved:
        return True
    for event in events:
        if isinstance(event, SpawnRequested) and not event.resumes and "sisobus spawn" in reserved:
            return True
        if isinstance(event, LandingRequested):
            repository = state.workspaces[event.task].repository
            return any(reserved_by(step or "", reserved) for step in (repository.gate, repository.land))
    dissolving = any(isinstance(event, TeamDissolved) for event in events)
    return dissolving and any(isinstance(event, TaskDissolved) for event in events)


def hold(command: Write[Any], records: list[Record], state: State, context: Context) -> list[Record]:
    """What to store in place of these records, if anything."""
    caller, subject = context.caller, command.subject()[:60]
    for approval in state.gates.waiting.values():
        earlier = approval.request
        if (earlier.by, earlier.route, earlier.subject) == (caller.name, command.route, subject):
            raise Denied("already_held", f"That waits as {approval.id}, for {earlier.reviewer}. Wait for the verdict.")
    confidence: float | None = getattr(command, "confidence", None)
    sure = 1 if confidence is None else confidence
    reserved = caller.name != OPERATOR and _is_for_humans(command, records, state)
    if not records or (sure >= REVIEW and not reserved):
        return []
    agent, draft = state.agents.get(caller.name), Draft(state, context)
    reviewer = agent.parent if agent and agent.parent and sure >= ESCALATE and not reserved else OPERATOR
    stops = (agent.name if agent else ZERO) if sure < STOP else None
    request = Request("action", caller.name, caller.role, reviewer, command.route, subject, confidence, stops)
    ask(draft, request, msgspec.json.encode(msgspec.structs.replace(command, key=None, team=None)).decode())
    return draft.records
