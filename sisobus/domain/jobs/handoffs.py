"""Handing off, and what the parent makes of it."""

import shlex
from datetime import timedelta

from sisobus.domain.agents.ending import close_agents
from sisobus.domain.agents.roster import agent_under, children, jobs_of
from sisobus.domain.browser.events import Shot
from sisobus.domain.browser.evidence import check_required, cited_screenshot, described
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Refused
from sisobus.domain.event import Record
from sisobus.domain.gates.standing import check_not_cut
from sisobus.domain.ids import id_at
from sisobus.domain.jobs import events
from sisobus.domain.jobs.briefs import job_id
from sisobus.domain.jobs.commands import Accept, Handoff, Reject, SaveCheckpoint
from sisobus.domain.jobs.state import Job, Order
from sisobus.domain.limits import body_of
from sisobus.domain.messages.addressing import check_recipient, check_room, is_remote
from sisobus.domain.messages.decide import stored
from sisobus.domain.messages.events import HandoffRejected, HandoffSubmitted, MessagesBounced, MessagesReceived
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import OPERATOR, ZERO, quoted, some
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State
from sisobus.domain.tasks.board import held_by
from sisobus.domain.tasks.decide import ending
from sisobus.domain.tasks.events import TaskCompleted, TaskFailed, TaskReleased
from sisobus.domain.workspaces.events import LandingRequested
from sisobus.domain.workspaces.state import Workspace

CHECKPOINT_BYTES = 64 * 1024
_DOERS = {"owner": "{} itself", "arms": "arms of {}", "subagents": "built-in sub-agents of {}"}


def unsettled_arms(name: str, state: State) -> list[str]:
    return [agent.name for agent in children(name, state) if jobs_of(agent.name, state)]


def _own_job(command: Handoff, name: str, state: State) -> Job | None:
    own = jobs_of(name, state)
    own = [job for job in own if command.job is None or command.job.upper() in (job.id, job.order.task)]
    if command.job is not None and not own:
        raise Refused("unknown_job", f"You have no job {quoted(command.job)}. `sisobus orient` shows yours.")
    waiting = [job for job in own if not job.handoff]
    if len(waiting) > 1:
        raise Refused("ambiguous_job", f"You have {some(job.id for job in waiting)}. Say which, with --job.")
    if own and not waiting and (command.job or all(task.handoff for task in held_by(name, state))):
        raise Refused("handed_off", f"You have handed off {own[-1].id}. End your turn, or add to it with a report.")
    return waiting[0] if waiting else None


def hand_off(draft: Draft, command: Handoff, harvested: bool = False) -> None:
    state, agent = draft.state, draft.state.agents[draft.context.caller.name]
    body_of(command.text.strip())
    job = _own_job(command, agent.name, state)
    given = {"--evidence": command.evidence, "--remains": command.remains}
    if (
        agent.role == "owner"
        and not harvested
        and (missing := [n for n, text in given.items() if not (text or "").strip()])
    ):
        raise Refused("incomplete_handoff", f"The handoff lacks {' and '.join(missing)}. If nothing remains, say so.")
    if agent.role == "owner" and (arms := unsettled_arms(agent.name, state)):
        raise Refused("arms_unsettled", f"Settle your arms first: accept, reject or close {some(arms)}.")
    taken = [cited_screenshot(id, state, draft.context) for id in dict.fromkeys(command.screenshots)]
    if not command.failed:
        check_required(taken, job.briefs[0] if job else None, state, draft.context)
    shots = [described(one, draft.context.folder, state, draft.context) for one in taken]
    to = agent.parent or (job.order.sender if job and is_remote(job.order.sender) else OPERATOR)
    if not is_remote(to):
        check_recipient(state, to)
    check_room(state, to)
    if job and job.mail in unread(state, agent.name):
        draft.add(MessagesReceived(agent.name, (job.mail,), "reply", cause=job.mail))
    if job:
        id, order, cause = job.id, job.order, job.mail
    else:  # It claimed its task, or a person gave it the work at its pane.
        briefed = {other.order.task for other in jobs_of(agent.name, state)}
        task = next((task.id for task in held_by(agent.name, state) if task.id not in briefed), None)
        intent = state.board.open[task].terms.authority.intent if task else None
        id, cause = job_id(draft, agent.name, command.text), agent.life
        order = Order(to, id_at(draft.seq + 1, draft.context.commit), task, holds=task is not None, intent=intent)
        draft.add(events.JobOpened(agent.name, id, order, cause=cause))
    done_by = command.done_by or ("arms" if job and job.used_arms else "owner")
    workspace = state.workspaces.get(order.held or "")
    about = f"{id}, task {order.task}" if order.task else id
    lines = [
        f"{'FAILED' if command.failed else 'Result of'} {about}: {command.text}",
        command.evidence and f"Evidence: {command.evidence}",
        *[f"Screenshot of {shot.url}: `sisobus browse show {shot.id}`" for shot in shots],
        command.remains and f"Remains: {command.remains}",
        f"Done by: {_DOERS[done_by].format(agent.name)}",
        workspace and f"Workspace: {workspace.path}. It would land on {workspace.base}.",
        workspace and f"To see it: `git -C {shlex.quote(workspace.path)} diff --merge-base {workspace.start}`",
        (agent.parent or order.holds) and f"Audit it, then `sisobus accept {id}` or `sisobus reject {id} REASON`.",
    ]
    body = body_of("\n".join(line for line in lines if isinstance(line, str) and line))
    handoff = HandoffSubmitted(agent.name, to, len(body), thread=order.thread, job=id, cause=cause)
    handoff.task, handoff.done_by, handoff.cites = order.held, done_by, order.intent
    handoff.failed, handoff.harvested = command.failed, harvested
    handoff.screenshots = tuple(Shot(shot.id, shot.sha256) for shot in shots)
    handoff.reply_to = order.thread if job and not is_remote(to) else None
    draft.add(handoff, body)


def account_in(handoff: str) -> str:
    """Without the last lines, which tell the parent where to look and what to run."""
    account, marker, rest = handoff.rpartition("\nDone by: ")
    return account + marker + rest.partition("\n")[0] if marker else handoff


@decides(Handoff, stored)
def handoff(command: Handoff, state: State, context: Context) -> list[Record]:
    hand_off(draft := Draft(state, context), command)
    return draft.records


def _handed_off(asked: str, state: State, context: Context, verb: str) -> Job:
    jobs = jobs_of(asked, state) or [job for job in state.jobs.values() if asked.upper() in (job.id, job.order.held)]
    if jobs or asked in state.agents:
        agent_under(context.caller, jobs[0].agent if jobs else asked, state, verb)
    if not (waiting := [job for job in jobs if job.handoff]):
        listed = some(f"{job.id} of {job.agent}" for job in state.jobs.values() if job.handoff) or "none"
        raise Refused("no_handoff", f"No handoff of {quoted(asked)} is waiting. These are: {listed}.")
    if len(waiting) > 1:
        raise Refused("ambiguous_job", f"{asked} has handed off {some(job.id for job in waiting)}. Name one of those.")
    return waiting[0]


def workspace_of(job: Job, state: State) -> Workspace | None:
    return state.workspaces.get(job.order.held or "")


def _read(draft: Draft, job: Job, verb: str) -> None:
    """A handoff that has been decided on need not wake the parent any more."""
    parent, by = draft.state.agents[job.agent].parent or OPERATOR, draft.context.caller.name
    if job.handoff is None or job.handoff not in unread(draft.state, parent):
        return
    if parent == by:
        draft.add(MessagesReceived(parent, (job.handoff,), "reply", cause=job.handoff))
    else:
        seq = draft.add(MessagesBounced(parent, (job.handoff,), f"{by} has {verb} it", cause=job.handoff))
        draft.tell(parent, f"{by} has {verb} the handoff of {job.id} by {job.agent}.", seq, quiet=True)


def has_other_work(name: str, state: State, job: Job | None = None) -> bool:
    return (
        any(other is not job for other in jobs_of(name, state))
        or any(job is None or task.id != job.order.task for task in held_by(name, state))
        or any(name in (one.to, one.sender) for one in state.schedules.values())
    )


def conclude(draft: Draft, job: Job, accepted: events.HandoffAccepted, keep: bool, partial: bool = False) -> None:
    state, name = draft.state, job.agent
    task = state.board.open.get(job.order.held or "")
    accepted.task, accepted.cause = task.id if task else None, job.handoff
    seq = draft.add(accepted)
    if task and job.failed:
        draft.add(TaskFailed(task.id, name, cause=seq), f"{name} handed it off as failed.")
    elif task:
        draft.add(TaskReleased(task.id, name, cause=seq) if partial else ending(TaskCompleted, task))
    if not (keep or name == ZERO or has_other_work(name, state, job) or unsettled_arms(name, state)):
        close_agents(draft, [*children(name, state), state.agents[name]], accepted.by)


@decides(Accept)
def accept(command: Accept, state: State, context: Context) -> list[Record]:
    job = _handed_off(command.name, state, context, "accept the work of")
    draft, by, workspace = Draft(state, context), context.caller.name, workspace_of(job, state)
    if workspace and workspace.acceptance:
        raise Refused("landing", f"{workspace.task} is being landed. Wait for word of how that ended.")
    _read(draft, job, "accepted")
    if workspace is None or command.partial or job.failed:
        conclude(draft, job, events.HandoffAccepted(job.agent, job.id, by=by), command.keep, command.partial)
    elif workspace.step:
        raise Refused("landing", f"The workspace of {workspace.task} is not ready. See `sisobus workspace list`.")
    else:
        until = context.at + timedelta(seconds=command.wait)
        message = (command.message or f"Finish {workspace.task}")[:2000].replace("\0", "") if command.commit else None
        draft.add(
            LandingRequested(workspace.task, job.id, by, until, job.since, command.keep, message, cause=job.handoff)
        )
    return draft.records


@decides(Reject, stored)
def reject(command: Reject, state: State, context: Context) -> list[Record]:
    job, draft = _handed_off(command.name, state, context, "reject the work of"), Draft(state, context)
    body_of(command.reason.strip())
    check_not_cut(state, context.caller.name, job.agent)
    if (workspace := workspace_of(job, state)) and workspace.step == "land":
        raise Refused("landing", f"{workspace.task} has passed its gate, and is landing. Wait for word of that.")
    _read(draft, job, "rejected")
    found = f"\n\nWhen it was tried: {draft.text(job.objection)}" if job.objection else ""
    body = body_of(f"{job.id} is not accepted: {command.reason}{found}\n\nPut that right, and hand it off again.")
    rejected = HandoffRejected(context.caller.name, job.agent, len(body), thread=job.order.thread, job=job.id)
    rejected.task, rejected.cause = job.order.held, job.handoff
    draft.add(rejected, body)
    return draft.records


@decides(SaveCheckpoint, stored)
def save_checkpoint(command: SaveCheckpoint, state: State, context: Context) -> list[Record]:
    if len(body := body_of(command.text)) > CHECKPOINT_BYTES:
        raise Refused("text_too_large", "A checkpoint is at most 64 KiB. Keep to what is not in `sisobus orient`.")
    return [(events.CheckpointSaved(context.caller.name), body)]
