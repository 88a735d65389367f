"""Briefs, now or at their time, and reminders of a cadence."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from cronsim import CronSim, CronSimError

from sisobus.domain.agents.roster import agent_under, lineage, owner_of
from sisobus.domain.archive import erased
from sisobus.domain.command import Caller
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Record
from sisobus.domain.gates.standing import check_standing, is_held
from sisobus.domain.ids import id_of
from sisobus.domain.jobs import briefs, events
from sisobus.domain.jobs.commands import Brief, Briefed, CancelSchedule, ListSchedules, Scheduled, Tick
from sisobus.domain.jobs.orders import Reader
from sisobus.domain.jobs.state import Job, Schedule
from sisobus.domain.messages.addressing import check_recipient
from sisobus.domain.names import OPERATOR, ZERO, check_known, quoted
from sisobus.domain.registry import Context, Outcome, answers, decides
from sisobus.domain.restores.holds import is_on_hold
from sisobus.domain.state import State
from sisobus.domain.tasks.waves import give
from sisobus.domain.teams.personas import is_member

MOST_SCHEDULES = 200
_PASSING = ("agent_busy", "task_blocked", "too_many_agents", "too_many_workspaces")


def _send(draft: Draft, brief: Brief, schedule: str | None = None) -> None:
    state, caller = draft.state, draft.context.caller
    if caller.role == "top" and brief.to != ZERO:
        raise Denied("not_allowed", f"Across teams only roots talk. Brief {state.team}'s zero instead.")
    if brief.to not in state.agents and (owner := owner_of(brief.to, state)):
        brief = msgspec.structs.replace(brief, to=owner.name)
    if is_member(brief.to, state) or brief.to in state.manifest.domains:
        give(draft, brief, schedule=schedule)
    else:
        check_recipient(state, brief.to)
        reader = Reader.of(agent_under(caller, brief.to, state, "brief"))
        briefs.issue(draft, brief, reader, schedule=schedule)


def _next(cron: str, zone: str, after: datetime) -> datetime | None:
    try:
        if len(cron.split()) != 5:  # A sixth field would be seconds, and each brief costs a turn.
            raise CronSimError("It needs five fields")
        due = next(CronSim(cron, after.astimezone(ZoneInfo(zone))), None)
    except CronSimError as error:
        raise Refused(
            "invalid_schedule", f"{quoted(cron)} is no cron expression: {error}. Try `0 9 * * 1-5`."
        ) from error
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise Refused("invalid_schedule", f"{quoted(zone)} is no time zone. Give one such as Asia/Seoul.") from error
    return due and due.astimezone(UTC)


def _briefed(outcome: Outcome) -> Briefed:
    last = outcome.events[-1]
    if isinstance(last, events.BriefScheduled):
        return Briefed(last.schedule, last.seq, due=last.due)
    return Briefed(id_of(last), last.seq, outcome.events[-2].job, outcome.events[-2].order.task)


@decides(Brief, _briefed)
def brief(command: Brief, state: State, context: Context) -> list[Record]:
    draft, later = Draft(state, context), command.at is not None or command.cron is not None
    id = f"S{state.seq + 1}"
    try:
        _send(
            draft, command, id if later else None
        )  # For a later brief, only to refuse now what would be refused then.
    except Refused as refusal:
        if not later or refusal.code not in _PASSING:
            raise
    if not later:
        return draft.records
    if command.cron is not None and (command.at or command.task):
        raise Refused(
            "invalid_schedule", "Each run of a cron brief has its own time and task. Leave out --at and --task."
        )
    due = command.at if command.cron is None else _next(command.cron, command.zone, context.at)
    if due is None or due <= context.at:
        raise Refused("invalid_schedule", "That time has passed, or never comes. Give one in the future.")
    if len(state.schedules) >= MOST_SCHEDULES:
        raise Denied("too_many_schedules", f"The team is at its limit of {MOST_SCHEDULES} schedules. Cancel some.")
    caller = context.caller
    scheduled = events.BriefScheduled(id, caller.name, caller.role, command.to, due, command.cron, command.zone)
    return [(scheduled, msgspec.json.encode(command))]


@decides(CancelSchedule)
def cancel(command: CancelSchedule, state: State, context: Context) -> list[Record]:
    check_known(command.id.upper(), state.schedules, "schedule")
    schedule = state.schedules[command.id.upper()]
    if context.caller.name not in (OPERATOR, *lineage(schedule.sender, state)):
        raise Denied("not_allowed", f"{schedule.id} is {schedule.sender}'s. Ask them to cancel it.")
    return [(events.ScheduleCancelled(schedule.id, cause=schedule.seq), b"")]


@answers(ListSchedules)
def list_schedules(query: ListSchedules, state: State, context: Context) -> list[Scheduled]:
    return [Scheduled(one.id, one.to, one.sender, one.due, one.cron, one.zone) for one in state.schedules.values()]


def first_due(state: State, now: datetime) -> Schedule | Job | None:
    """Nothing is due while it is held. What was missed then, or while the hub was down, happens once."""
    if is_on_hold(state):
        return None
    for schedule in state.schedules.values():
        if schedule.due <= now and not any(is_held(state, name) for name in (ZERO, schedule.to, schedule.sender)):
            return schedule
    overdue = (job for job in state.jobs.values() if job.report_by and job.report_by <= now)
    return next((job for job in overdue if not is_held(state, job.agent)), None)


@decides(Tick)
def tick(command: Tick, state: State, context: Context) -> list[Record]:
    due, draft = first_due(state, context.at), Draft(state, context)
    if isinstance(due, Job):
        seq = draft.add(events.ReportOverdue(due.agent, due.id, cause=due.mail))
        text = f"{due.id} asks for a report every {due.order.every_minutes:g} minutes. Send one with `sisobus report`."
        draft.tell(due.agent, text, seq)
    elif due:
        draft = Draft(state, msgspec.structs.replace(context, caller=Caller(due.sender, due.role)))
        skipped = _fire(draft, due)
        again = _next(due.cron, due.zone, context.at) if due.cron else None
        seq = draft.add(events.ScheduleFired(due.id, again, skipped, cause=due.seq))
        if skipped:
            draft.tell(due.sender, f"The brief of schedule {due.id} did not go: {skipped}", seq, quiet=bool(again))
    return draft.records


def _fire(draft: Draft, schedule: Schedule) -> str:
    for job in draft.state.jobs.values():
        if job.order.schedule == schedule.id and not job.handoff:
            return f"{job.agent} has not finished the last one, {job.id}."
    if (brief := erased.parsed(draft.text(schedule.seq), Brief)) is None:
        return f"Its text was erased. Cancel {schedule.id}, and schedule the brief again."
    try:
        check_standing(brief, draft.context.caller, draft.state)
        _send(draft, brief, schedule.id)
    except Refused as refusal:
        draft.records.clear()
        return refusal.message
    return ""
