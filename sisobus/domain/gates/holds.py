"""Holding an action back: for the doubt of whoever asks for it, or because it is for humans only."""

import hashlib
from typing import Any

import msgspec

from sisobus.domain.agents.events import AgentClosed, SpawnRequested
from sisobus.domain.agents.roster import lineage
from sisobus.domain.archive import erased
from sisobus.domain.command import Write
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Record
from sisobus.domain.gates.events import ApprovalRequested
from sisobus.domain.gates.shell import reserved_by
from sisobus.domain.gates.standing import is_held
from sisobus.domain.gates.state import Request
from sisobus.domain.jobs.events import HandoffAccepted, JobOpened
from sisobus.domain.messages.events import BriefIssued, HandoffSubmitted
from sisobus.domain.names import OPERATOR, ZERO, first_line
from sisobus.domain.registry import Context
from sisobus.domain.state import State
from sisobus.domain.tasks.events import TaskCompleted, TaskDissolved, TaskReserved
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
    if request.kind != "action" or (command := erased.parsed(body, dict[str, object])) is None:
        return body
    fields = command.items()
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


def aims_of(records: list[Record], state: State) -> tuple[str, ...]:
    aims, events = [], [event for event, _ in records]
    briefing = any(isinstance(event, BriefIssued) for event in events)
    for event in events:
        match event:
            case JobOpened() if briefing:
                given = event.order.holds and not event.order.own_task
                aims.append(f"give {event.order.task}" if given else f"brief {event.agent}")
            case TaskReserved():
                aims.append(f"give {event.task}")
            case HandoffSubmitted():
                aims.append(f"hand off {event.task} after {event.cause}")
            case HandoffAccepted() | LandingRequested():
                aims.append(f"accept {event.cause}")
            case TaskDissolved():
                aims.append(f"dissolve {event.task} of {event.agent}")
            case AgentClosed() if not any(isinstance(other, HandoffAccepted) for other in events):
                aims.append(f"close {event.agent} of {state.agents[event.agent].added}")
    return tuple(aims)


def _is_for_humans(command: Write[Any], records: list[Record], state: State) -> bool:
    """By what it does, so that no other command is a way around."""
    reserved, events = state.manifest.human_only, [event for event, _ in records]
    actions = {command.route.replace("/", " ")}
    for event in events:
        match event:
            case SpawnRequested() if not (event.resumes or event.by_mail):
                actions.add("spawn")
            case BriefIssued():
                actions.add("brief")
            case TaskCompleted() if state.board.open[event.task].briefed:
                actions.add("accept")
            case TeamDissolved() if any(isinstance(other, TaskDissolved) for other in events):
                return True
            case LandingRequested():
                repository = state.workspaces[event.task].repository
                if any(reserved_by(step or "", reserved) for step in (repository.gate, repository.land)):
                    return True
    return any(f"sisobus {action}" in reserved for action in actions)


def _stored(command: Write[Any], **changes: None) -> bytes:
    return msgspec.json.encode(msgspec.structs.replace(command, key=None, team=None, **changes))


def _check_is_new(request: Request, state: State) -> None:
    for approval in state.gates.waiting.values():
        earlier = approval.request
        same = (earlier.route, earlier.subject) == (request.route, request.subject) or {*earlier.aims} & {*request.aims}
        if same and earlier.by == request.by:
            raise Denied("already_held", f"That waits as {approval.id}, for {earlier.reviewer}. Wait for the verdict.")


def hold(command: Write[Any], records: list[Record], state: State, context: Context) -> list[Record]:
    """What to store in place of these records, if anything."""
    caller, agent = context.caller, state.agents.get(context.caller.name)
    confidence: float | None = getattr(command, "confidence", None)
    sure = 1 if confidence is None else confidence
    reserved = caller.name != OPERATOR and _is_for_humans(command, records, state)
    doubted = bool(records) and (sure < REVIEW or reserved)
    if not (doubted or state.gates.waiting or state.gates.denied):
        return []
    words = _stored(command, **({} if confidence is None else {"confidence": None}))
    request = Request(
        kind="action",
        by=caller.name,
        role=caller.role,
        reviewer=agent.parent if agent and agent.parent and sure >= ESCALATE and not reserved else OPERATOR,
        route=command.route,
        subject=command.subject()[:60],
        confidence=confidence,
        # The top Agent Zero is stopped in its own team, which is another log.
        stops=(agent.name if agent else ZERO) if sure < STOP and caller.role != "top" else None,
        aims=aims_of(records, state),
        wording=hashlib.sha256(command.route.encode() + words).hexdigest()[:16],
    )
    _check_is_new(request, state)
    if doubted:
        ask(draft := Draft(state, context), request, _stored(command).decode())
        return draft.records
    for id, earlier in state.gates.denied.items():
        if (earlier.by, earlier.wording, earlier.aims) == (caller.name, request.wording, request.aims):
            raise Denied("denied", f"That was denied, as {id}. Change it, or ask again with a confidence under 0.7.")
    return []
