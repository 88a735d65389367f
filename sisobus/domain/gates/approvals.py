"""Plans and signals, and the decision on whatever waits."""

import re
from typing import Any, cast

import msgspec

from sisobus.domain.agents.events import AgentClosed
from sisobus.domain.agents.roster import jobs_of, lineage
from sisobus.domain.archive import erased
from sisobus.domain.command import Caller, Write
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Record
from sisobus.domain.gates.commands import ApprovalView, Asked, Decide, ListApprovals, Signal, SubmitPlan
from sisobus.domain.gates.events import ApprovalDecided, ApprovalLapsed, ApprovalRequested, SignalRaised
from sisobus.domain.gates.holds import aims_of, ask, describe, words_of
from sisobus.domain.gates.standing import check_ability
from sisobus.domain.gates.state import Approval, Request
from sisobus.domain.limits import body_of
from sisobus.domain.messages.addressing import is_reachable
from sisobus.domain.messages.events import MessagesReceived, NoticeIssued, VerdictSent
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import OPERATOR, ZERO, quoted
from sisobus.domain.paths import resolve
from sisobus.domain.registry import DECIDERS, Context, Outcome, answers, decides, reacts
from sisobus.domain.state import State


def _asked(outcome: Outcome) -> Asked:
    return Asked(getattr(outcome.events[0], "approval", None))


@decides(SubmitPlan, _asked)
def submit_plan(command: SubmitPlan, state: State, context: Context) -> list[Record]:
    caller, draft = context.caller, Draft(state, context)
    body_of(command.text.strip())
    task = next((job.order.task for job in reversed(jobs_of(caller.name, state))), None)
    paths = resolve(command.paths, caller.name, state)
    ask(draft, Request("plan", caller.name, caller.role, OPERATOR, paths=paths, task=task), command.text)
    return draft.records


@decides(Signal, _asked)
def signal(command: Signal, state: State, context: Context) -> list[Record]:
    caller, draft = context.caller, Draft(state, context)
    body_of(command.text.strip())
    if command.kind == "integrity":
        ask(draft, Request("signal", caller.name, caller.role, OPERATOR, stops=ZERO), command.text)
    else:
        seq = draft.add(SignalRaised(command.kind), command.text)
        draft.tell(OPERATOR, f"{caller.name} has a concern: {command.text}", seq)
    return draft.records


def _number(asked: str, state: State) -> int:
    found = re.fullmatch(r"[Aa]?([1-9][0-9]{0,9})", asked)
    if not found or int(found[1]) > len(state.gates.asked):
        raise Refused("unknown_approval", f"There is no approval {quoted(asked)}. `sisobus approve` lists them.")
    return int(found[1])


def _carry_out(draft: Draft, approval: Approval) -> None:
    """As whoever asked, against the state as it is now."""
    state, request = draft.state, approval.request
    kind = next(kind for kind in DECIDERS if getattr(kind, "route", None) == request.route)
    command: Write[Any] | None = erased.parsed(draft.text(approval.seq), kind)
    if command is None:
        advice = f"Drop it with `sisobus approve {approval.id} --deny`."
        raise Refused("erased", f"What {approval.id} asked for was erased. {advice}")
    if "wait" in command.__struct_fields__:
        command = msgspec.structs.replace(command, wait=0)
    try:
        if command.work == "starts" and state.standing != "active":
            raise Refused("team_paused", f"The team is {state.standing}.")
        if command.needs:
            check_ability(request.by, command.needs, state)
        asker = msgspec.structs.replace(draft.context, caller=Caller(request.by, request.role))
        draft.extend(DECIDERS[kind](command, state, asker))
        if aims_of(draft.records, state) != request.aims:
            raise Refused("held_action_changed", "The tasks, agents or handoff that it was about have changed since.")
    except Refused as refusal:
        advice = f"To drop it: `sisobus approve {approval.id} --deny`."
        raise Refused(refusal.code, f"{approval.id} cannot be carried out now. {refusal} {advice}") from refusal


def _set_free(approval: Approval, state: State) -> tuple[str, ...]:
    stops = [one.request.stops for one in state.gates.waiting.values() if one is not approval]
    return tuple(
        name
        for name in state.gates.interrupted
        if state.standing == "active" and not any(above in stops for above in lineage(name, state))
    )


@decides(Decide)
def decide(command: Decide, state: State, context: Context) -> list[Record]:
    id, caller, draft = f"A{_number(command.id, state)}", context.caller.name, Draft(state, context)
    if (approval := state.gates.waiting.get(id)) is None:
        raise Refused("approval_ended", f"{id} is not waiting any more. `sisobus approvals {id}` shows how it ended.")
    request = approval.request
    if caller not in (OPERATOR, *lineage(request.reviewer, state)):
        raise Denied("not_allowed", f"{id} is for {request.reviewer} to decide, or someone above. Leave it to them.")
    if command.deny and request.kind in ("signal", "exchange"):
        raise Refused("invalid_request", f"{id} holds for as long as you leave it. Approve it to let them go on.")
    if request.kind == "action" and not command.deny:
        _carry_out(draft, approval)
    leaving = {event.agent for event in draft.made(AgentClosed)}
    released = tuple(name for name in _set_free(approval, state) if name not in leaving) if request.stops else ()
    note = body_of(command.note) if command.note else b""
    seq = draft.add(ApprovalDecided(id, not command.deny, released, cause=approval.seq), note)
    for mail in unread(state, caller).values():
        if isinstance(mail, NoticeIssued) and mail.cause == approval.seq and caller not in leaving:
            draft.add(MessagesReceived(caller, (mail.seq,), "reply", cause=mail.seq))
    then = {"action": "It has been carried out.", "command": "You may run that exact command once."}
    outcome = "Do not do it." if command.deny else then.get(request.kind, "Go on.")
    verdict = "denied" if command.deny else "approved"
    body = f"{id} is {verdict}: {describe(request)}. {outcome}\n{command.note}".strip().encode()
    parties = [request.by, *([request.subject] if request.kind == "exchange" else [])]
    for name in dict.fromkeys([*parties, *released]):
        if is_reachable(state, name) and name != caller and name not in leaving:
            handoff = name == request.by and request.route == "handoff"
            text = body if name in parties else f"{id} is decided. Go on with your work.".encode()
            quiet = (handoff and not command.deny) or request.kind == "exchange"
            draft.add(
                VerdictSent(caller, name, len(text), quiet=quiet, reopens=handoff and command.deny, cause=seq), text
            )
    return draft.records


@reacts(AgentClosed)
def lapse(event: AgentClosed, state: State, context: Context) -> list[Record]:
    """A stop on the team outlasts whoever caused it."""
    draft = Draft(state, context)
    for approval in state.gates.waiting.values():
        request = approval.request
        parties = (request.by, request.subject if request.kind == "exchange" else None)
        if request.stops != ZERO and event.agent in parties:
            draft.add(ApprovalLapsed(approval.id, cause=event.seq))
    return draft.records


def view(id: str, state: State, context: Context) -> ApprovalView:
    number = _number(id, state)
    context.recall(state, [last := state.gates.asked[number - 1]])
    verdict = context.past[last] if isinstance(context.past[last], ApprovalDecided) else None
    text = context.text(state, seq := (verdict.cause or 0) if verdict else last)
    asked = cast(ApprovalRequested, context.past[seq])
    request, status = asked.request, "waiting" if asked.approval in state.gates.waiting else "lapsed"
    if isinstance(verdict, ApprovalDecided):
        status = "approved" if verdict.approved else "denied"
    return ApprovalView(
        asked.approval,
        request.kind,
        cast(Any, status),
        request.by,
        request.reviewer,
        asked.at,
        describe(request),
        words_of(request, text),
        verdict.actor if verdict else None,
    )


@answers(ListApprovals)
def list_approvals(query: ListApprovals, state: State, context: Context) -> list[ApprovalView]:
    if query.id is not None:
        return [view(query.id, state, context)]
    context.recall(state, [approval.seq for approval in state.gates.waiting.values()])
    return [view(id, state, context) for id in state.gates.waiting]
