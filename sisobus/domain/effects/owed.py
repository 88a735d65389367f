"""What the state says is still to be done. Jobs are made from this, and are never the record of it."""

import math
from datetime import datetime, timedelta
from itertools import chain

from msgspec import Struct

from sisobus.domain.agents.roster import free_seats, jobs_of
from sisobus.domain.clock import seconds_until
from sisobus.domain.effects.state import EffectKind, Progress, effect_id
from sisobus.domain.effects.work import Ref
from sisobus.domain.errors import Refused
from sisobus.domain.event import EPOCH
from sisobus.domain.gates.standing import is_held
from sisobus.domain.hosts.placement import host_of
from sisobus.domain.jobs.state import Job
from sisobus.domain.messages.addressing import is_remote
from sisobus.domain.messages.events import Mail
from sisobus.domain.messages.queries import unread, wakes
from sisobus.domain.messages.state import Inbox
from sisobus.domain.paths import inside
from sisobus.domain.restores.holds import is_on_hold
from sisobus.domain.state import State
from sisobus.domain.usage.stops import is_to_restart, spent_scope
from sisobus.domain.workspaces.state import PREFIX, Workspace

LONGEST_RETRY_SECONDS = 60

_KIND_WHILE: dict[str, EffectKind] = {
    "starting": "spawn",
    "running": "deliver",
    "parking": "park",
    "parked": "resume",
    "gone": "alert",
    "closing": "close",
}


class Effect(Struct, frozen=True):
    ref: Ref
    not_before: datetime = EPOCH
    host: str | None = None
    longest: float = math.inf
    """How far off `not_before` can have been when it was set."""

    def seconds_left(self, now: datetime) -> float:
        return seconds_until(self.not_before, now, self.longest)


def current_ref(state: State, name: str) -> Ref | None:
    """The one kind of effect that can be owed to this agent or address as things stand."""
    if is_remote(name):
        return Ref("forward", name, 0)
    if name.startswith(PREFIX):
        workspace = state.workspaces.get(name.removeprefix(PREFIX))
        return Ref("workspace", name, workspace.since) if workspace and workspace.step else None
    if name in state.plane.items:
        return Ref("plane", name, state.plane.since)
    agent = state.agents.get(name)
    if agent is None or agent.state not in _KIND_WHILE:
        return None
    if agent.state == "gone" and state.watchdog.of(name).comeback:
        return Ref("resume", name, agent.life)
    return Ref(_KIND_WHILE[agent.state], name, agent.life)


def progress_of(state: State, ref: Ref) -> Progress:
    return state.effects.get(effect_id(ref.kind, ref.agent)) or Progress()


def stale(ref: Ref) -> Refused:
    return Refused("stale_attempt", f"The {ref.kind} for {ref.agent} has moved on. Drop this job.")


def current(ref: Ref, state: State) -> Progress:
    if current_ref(state, ref.agent) != ref:
        raise stale(ref)
    return progress_of(state, ref)


def may_wake(state: State, name: str, now: datetime) -> bool:
    """Whether normal mail may go: one wake-up is outstanding at a time, and none while it rests after an error."""
    turns = state.turns[name]
    return turns.handover is None and not turns.rest_left(now) and wakes(state, name) and not is_held(state, name)


def oldest_pending(state: State, name: str) -> Mail | None:
    """Of the mail that is yet to give this agent a turn."""
    inbox, handover = state.inboxes.get(name) or Inbox(), state.turns[name].handover
    handed = [inbox.mail[seq] for seq in handover.messages] if handover else []
    unsent = filter(Mail.wakes, chain(inbox.unsent(True), () if is_held(state, name) else inbox.unsent(False)))
    return min(chain(handed, () if spent_scope(state, name) else unsent), key=lambda mail: mail.seq, default=None)


def unanswered(state: State, name: str) -> list[Job]:
    """The jobs that the agent has been seen to get, and has not handed off."""
    inbox = unread(state, name)
    return [job for job in jobs_of(name, state) if not job.handoff and job.mail not in inbox]


def may_rest(state: State, name: str) -> bool:
    agent, jobs = state.agents[name], jobs_of(name, state)
    # Someone who resumes it by hand after its handoff wants it there.
    done = all(job.handoff and (job.handoff > agent.life or agent.unawaited) for job in jobs)
    finished = is_to_restart(name, state) if agent.role == "zero" else bool(jobs) and done
    return agent.resumable and (finished or is_held(state, name) or is_restarting(state, name))


def is_restarting(state: State, name: str) -> bool:
    watch = state.watchdog.agents.get(name)
    return bool(watch and watch.plan and watch.plan.ready)


def time_to_resume(state: State, name: str) -> datetime | None:
    """Mail does not cut a backoff short, and no restart passes a pause or a stop."""
    comeback = state.watchdog.of(name).comeback
    if state.agents[name].state == "gone" or (comeback and not is_held(state, name)):
        return None if is_held(state, name) else comeback
    return comeback or EPOCH if wakes(state, name) else None


def is_called_off(workspace: Workspace, state: State) -> bool:
    """Its job was rejected or cancelled before the gate had passed."""
    asked = workspace.acceptance
    job = state.jobs.get(asked.job) if asked else None
    return asked is not None and workspace.step != "land" and not (job and job.handoff and job.handoff < asked.seq)


def is_kept_waiting(state: State, ref: Ref) -> bool:
    """By something that has no event of this agent's at its end, so its job just comes again."""
    if ref.kind == "resume":
        return free_seats(state, but=ref.agent) < 1
    if ref.kind == "workspace":
        own = state.workspaces[ref.agent.removeprefix(PREFIX)]
        # One at a time in a repository, so that the gate sees what will be there after the landing.
        return (
            own.acceptance is not None
            and not is_called_off(own, state)
            and any(
                other.acceptance
                and other.acceptance.seq < own.acceptance.seq
                and other.repository.path == own.repository.path
                for other in state.workspaces.values()
            )
        )
    agent = state.agents.get(ref.agent)
    return ref.kind in ("spawn", "deliver") and any(
        state.board.open[one.task].assignee == ref.agent
        or bool(agent and agent.launch and inside(one.path, agent.launch.cwd))
        for one in state.workspaces.values()
        if one.step == "create" and one.task in state.board.open
    )


def _next_look(state: State, name: str) -> datetime | None:
    agent, turns, minutes = state.agents[name], state.turns[name], state.manifest.park_after_minutes
    if turns.handover or turns.answering or turns.waits or agent.park_request or wakes(state, name):
        return EPOCH
    if turns.snag or may_rest(state, name) or unanswered(state, name):
        return EPOCH
    return turns.active_at + timedelta(minutes=minutes) if minutes and agent.resumable else None


def _time_to_alert(state: State, name: str) -> datetime | None:
    """When mail to an agent that is gone has waited long enough to tell the operator."""
    turns, minutes = state.turns[name], state.manifest.escalate_after_minutes
    if turns.stalled or not minutes or not (turns.handover or wakes(state, name)):
        return None
    return next(iter(unread(state, name).values())).at + timedelta(minutes=minutes)


def owed(state: State, name: str) -> Effect | None:
    ref = current_ref(state, name)
    if ref is None or ref.kind == "plane" or (progress := progress_of(state, ref)).dead:
        return None  # Items share a rate limit, so they get no job each: their mirror takes them in turn.
    if is_on_hold(state, name):
        return None
    due: datetime | None = EPOCH
    if progress.attempt is None or progress.attempt.failed:
        if ref.kind == "deliver":
            due = _next_look(state, name)
        elif ref.kind == "alert":
            due = _time_to_alert(state, name)
        elif ref.kind == "resume":
            due = time_to_resume(state, name)
        elif ref.kind == "forward" and not unread(state, name):
            due = None
    if due is None:
        return None
    if progress.not_before and progress.not_before > due:
        return Effect(ref, progress.not_before, host_of(state, name), LONGEST_RETRY_SECONDS)
    return Effect(ref, due, host_of(state, name), state.watchdog.of(name).backoff if ref.kind == "resume" else math.inf)
