"""What an agent's stop means for its jobs: a result in its last line, or a brief left unanswered."""

import re
from datetime import datetime, timedelta

import msgspec

from sisobus.domain.agents.roster import children, jobs_of
from sisobus.domain.command import Caller
from sisobus.domain.draft import Draft
from sisobus.domain.effects.owed import current, oldest_pending, unanswered
from sisobus.domain.effects.work import RecordAnswer
from sisobus.domain.errors import Refused
from sisobus.domain.event import Record
from sisobus.domain.gates.holds import hold
from sisobus.domain.gates.standing import check_standing, is_held
from sisobus.domain.jobs.commands import Handoff
from sisobus.domain.jobs.events import JobStalled, ResultRefused
from sisobus.domain.jobs.handoffs import hand_off
from sisobus.domain.jobs.state import Job
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State

GRACE = timedelta(seconds=10)
"""A program that only acks shows no turn, so it gets this long before it counts as idle."""
LAST_WORD = timedelta(seconds=60)
"""Mail this recent was the agent's closing word, and has woken the sender already."""

_RESULT = re.compile(
    r"(?:^[ *_`>#-]*|(?<=[.!]) +[*_`]*)\[RESULT (JOB-[0-9A-F]{6})\][*_`:]*", re.IGNORECASE | re.MULTILINE
)


def _harvest(draft: Draft, job: Job, summary: str, reply: str, marker: str) -> list[Record]:
    agent = draft.state.agents[job.agent]
    own = Draft(draft.state, msgspec.structs.replace(draft.context, caller=Caller(agent.name, agent.role)))
    handoff = Handoff(summary, reply.strip() or None, failed=bool(re.match(r"(?i)\W*failed\b", summary)), job=job.id)
    try:
        check_standing(handoff, own.context.caller, own.state)
        hand_off(own, handoff, harvested=True)
        return hold(handoff, own.records, own.state, own.context) or own.records
    except Refused as refusal:
        seq = draft.add(ResultRefused(agent.name, job.id, marker, cause=job.mail))
        draft.tell(agent.name, f"Your result for {job.id} was not taken: {refusal}", seq)
        return draft.records


def _results(reply: str) -> dict[str, tuple[str, str]]:
    """For each job that the last paragraph answers: the summary, and what comes before the results."""
    text = reply.rstrip().removesuffix("```").rstrip()
    found = list(_RESULT.finditer(text, text.rfind("\n\n") + 1))
    ends = [*[later.start() for later in found[1:]], len(text)]
    return {
        one[1].upper(): (text[one.end() : end].strip().strip("*`").strip() or "Done.", text[: found[0].start()])
        for one, end in zip(found, ends, strict=False)
    }


def _is_waiting(name: str, state: State) -> bool:
    """For something that will wake it."""
    below = [job for child in children(name, state) for job in jobs_of(child.name, state)]
    return (
        any(not job.handoff and state.agents[job.agent].state != "gone" for job in below)
        or any(one.acceptance and one.acceptance.by == name for one in state.workspaces.values())
        or any(wait.waiter == name for turns in state.turns.values() for wait in turns.waits.values())
        or any(approval.request.by == name for approval in state.gates.waiting.values())
        or oldest_pending(state, name) is not None
        or is_held(state, name)
    )


def _tell_if_stalled(draft: Draft, job: Job, now: datetime) -> None:
    state, name, sender = draft.state, job.agent, job.order.sender
    turns, task = state.turns[name], state.board.open.get(job.order.task or "")
    asked, spoke = state.said.get(sender, {}).get(name), state.said.get(name, {}).get(sender)
    if job.told > max(job.mail, asked.seq if asked else 0) or (task and task.blocked):
        return
    if not turns.answering and now - max(job.since, asked.at if asked else job.since) < GRACE:
        return
    woken = spoke is not None and spoke.seq > job.mail and now - spoke.at < LAST_WORD
    woken |= any(wait.waiter == sender for wait in turns.waits.values())
    seq = draft.add(JobStalled(name, job.id, cause=job.mail))
    text = f"{name} is idle, has not answered {job.id}, and waits on no arm. Look with `sisobus screen {name}`."
    draft.tell(sender, text, seq, quiet=woken)


@decides(RecordAnswer, lambda outcome: bool(outcome.events))
def record_answer(command: RecordAnswer, state: State, context: Context) -> list[Record]:
    current(command.ref, state)
    name, draft = command.ref.agent, Draft(state, context)
    if any(one.request.by == name and one.request.route == Handoff.route for one in state.gates.waiting.values()):
        return []
    jobs = {job.id: job for job in unanswered(state, name)}
    for id, (summary, before) in _results(command.reply).items():
        if (job := jobs.get(id)) and job.heard != command.marker:
            return _harvest(draft, job, summary, before, command.marker)
    if not command.background and not _is_waiting(name, state):
        for job in jobs.values():
            _tell_if_stalled(draft, job, context.at)
    return draft.records
