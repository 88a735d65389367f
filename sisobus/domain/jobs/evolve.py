from datetime import datetime, timedelta

from sisobus.domain.agents.events import AgentRemoved
from sisobus.domain.agents.roster import is_lasting, jobs_of
from sisobus.domain.ids import id_of
from sisobus.domain.jobs import events
from sisobus.domain.jobs.state import Job, Schedule
from sisobus.domain.messages.events import HandoffRejected, HandoffSubmitted, ReportPublished, VerdictSent
from sisobus.domain.names import OPERATOR, ZERO
from sisobus.domain.registry import evolves
from sisobus.domain.state import State


def _restart_cadence(job: Job, at: datetime) -> None:
    minutes = job.order.every_minutes
    job.report_by = at + timedelta(minutes=minutes) if minutes and not job.handoff else None


@evolves(events.JobOpened)
def open_job(state: State, event: events.JobOpened) -> None:
    earlier, brief = state.jobs.get(event.job), event.seq + 1
    job = state.jobs[event.job] = Job(event.job, event.agent, event.order, brief, event.order.thread, event.at, [brief])
    if earlier:
        job.briefs, job.used_arms = [*earlier.briefs, brief], earlier.used_arms
    _restart_cadence(job, event.at)


@evolves(HandoffSubmitted)
def hand_off(state: State, event: HandoffSubmitted) -> None:
    state.handoffs = [*state.handoffs, event.seq][-3:]
    domain = state.agents[event.sender].domain
    if event.task and domain and is_lasting(domain, state):
        state.legacies[domain] = event.seq
    if job := state.jobs.get(event.job or ""):
        job.handoff, job.failed, job.report_by, job.objection = event.seq, event.failed, None, None
        job.since = event.at
        if job.agent == ZERO and not job.order.holds:  # There is nothing to land, and nobody to close.
            del state.jobs[job.id]


@evolves(HandoffRejected)
def reopen(state: State, event: HandoffRejected) -> None:
    job = state.jobs[event.job or ""]
    job.handoff, job.mail, job.mail_id, job.since = None, event.seq, id_of(event), event.at
    _restart_cadence(job, event.at)


@evolves(events.HandoffAccepted, events.JobCancelled)
def end(state: State, event: events.JobEvent) -> None:
    state.jobs.pop(event.job, None)


@evolves(events.HandoffAccepted)
def credit_arms(state: State, event: events.HandoffAccepted) -> None:
    agent = state.agents.get(event.agent)
    for job in state.jobs.values():
        job.used_arms |= agent is not None and agent.role == "arm" and job.agent == agent.parent


@evolves(events.AcceptFailed)
def object_to(state: State, event: events.AcceptFailed) -> None:
    if (job := state.jobs.get(event.job)) and job.handoff:
        job.objection = event.seq


@evolves(events.JobStalled)
def stall(state: State, event: events.JobStalled) -> None:
    state.jobs[event.job].told = event.seq


@evolves(events.ResultRefused)
def hear(state: State, event: events.ResultRefused) -> None:
    state.jobs[event.job].heard = event.marker


@evolves(events.ReportOverdue)
def remind_once(state: State, event: events.ReportOverdue) -> None:
    state.jobs[event.job].report_by = None


@evolves(ReportPublished)
def keep_cadence(state: State, event: ReportPublished) -> None:
    for job in jobs_of(event.sender, state):
        _restart_cadence(job, event.at)


@evolves(events.CheckpointSaved)
def save(state: State, event: events.CheckpointSaved) -> None:
    state.checkpoints[event.agent] = event.seq


@evolves(AgentRemoved)
def forget(state: State, event: AgentRemoved) -> None:
    if event.agent != ZERO:
        state.checkpoints.pop(event.agent, None)


@evolves(events.BriefScheduled)
def schedule(state: State, event: events.BriefScheduled) -> None:
    state.schedules[event.schedule] = Schedule(
        event.schedule, event.seq, event.sender, event.role, event.to, event.due, event.cron, event.zone
    )


@evolves(events.ScheduleFired, events.ScheduleCancelled)
def move_on(state: State, event: events.ScheduleEvent) -> None:
    if isinstance(event, events.ScheduleFired) and event.due:
        state.schedules[event.schedule].due = event.due
    else:
        del state.schedules[event.schedule]


@evolves(VerdictSent)
def go_on(state: State, event: VerdictSent) -> None:
    for job in jobs_of(event.to, state):
        if event.reopens and not job.handoff:
            job.mail, job.mail_id, job.since = event.seq, id_of(event), event.at


@evolves(ReportPublished)
def take_as_answer(state: State, event: ReportPublished) -> None:
    """Agent Zero answers the operator with a report. Nothing of its own work is accepted."""
    if event.sender == ZERO:
        for job in jobs_of(ZERO, state):
            if job.order.sender == OPERATOR and not (job.order.holds or job.order.every_minutes):
                del state.jobs[job.id]
