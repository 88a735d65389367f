"""One look at a running agent. It takes the first step that is called for, and leaves the rest to the next job."""

import time

from sisobus.domain.effects.work import (
    BeginPark,
    RecordAnswer,
    RecordConversation,
    RecordSnag,
    RecordStall,
    RecordStop,
)
from sisobus.domain.turns.state import Stop, Turns
from sisobus.domain.turns.words import AT_A_DIALOG
from sisobus.domain.watchdog.charts import DIALOG_SECONDS
from sisobus_workers.effects import deliver, examine
from sisobus_workers.harnesses import HARNESSES, transcripts
from sisobus_workers.harnesses.base import Harness, Sight
from sisobus_workers.job import Job
from sisobus_workers.panes import processes
from sisobus_workers.seat import Seat, find_seat, why_ended

TURN_SECONDS = 2.0
"""Between looks at a turn that nobody is waiting for. Each costs about 10 ms."""
REST_SECONDS = 3.0
"""Between looks at an agent that rests after an API error, in case a person has got it going again."""
LONG_TURN = 6
"""Mail may wait this many times as long for a busy agent before the operator is told."""
PARK_RETRY_SECONDS = 60
JOB_SECONDS = 10
"""Between looks at an idle agent that has a job, or is to rest: a person may be working with it at its pane."""
REPLY_CHARACTERS = 16_000


def tend(job: Job) -> None:
    harness, work, turns = HARNESSES[job.launch.harness], job.work, job.work.turns
    assert turns is not None
    seat = find_seat(job.site, job.team, job.agent)
    if seat is None or why_ended(seat):
        deliver.settle(job, harness, seat, job.agent.conversation)  # It may have used its mail and then left.
        examine.record_end(job, harness, seat)
        return
    sight = Sight("unknown", detail="its process is stopped") if seat.is_frozen() else harness.see(seat)
    if sight.conversation and sight.conversation != job.agent.conversation:
        job.bus.call(RecordConversation(job.ref, sight.conversation))
    settled = deliver.settle(job, harness, seat, sight.conversation)
    if work.examine and examine.report_vitals(job, harness, seat, sight):
        return
    if settled or not work.due:
        return
    if job.agent.resumable and (
        work.budget == "overspent" or (work.budget == "overdue" and sight.state in ("busy", "unknown"))
    ):
        job.bus.call(BeginPark(job.ref, sight.marker, by_force=True))
        return
    if work.attempt and not work.attempt.failed:
        deliver.finish(job, harness, seat, sight, work.attempt)
    elif (
        _report_answer(job, harness, sight)
        or _report_stop(job, sight, turns)
        or deliver.give_up_on_the_channel(job, harness, seat, sight, turns)
    ):
        return
    elif (work.mailbox.normal or work.mailbox.urgent) and not (work.budget and sight.at_rest):  # It has stopped.
        if obstacle := deliver.begin(job, harness, seat, sight, turns):
            _escalate(job, sight, turns, obstacle)
    elif turns.handover:
        _escalate(job, sight, turns, "it was handed over, but the agent has not used it")
    elif rest := turns.rest_left(work.now):
        job.pause = min(REST_SECONDS, rest)
    elif turns.answering and not turns.waits:
        job.pause = TURN_SECONDS if time.time() - sight.since > TURN_SECONDS else None
    sleepy = work.may_rest or (job.agent.resumable and work.manifest.park_after_minutes)
    if job.agent.park_request or (sleepy and not turns.answering):
        _consider_parking(job, harness, seat, sight, turns)
    if (reason := _snag(job, harness, seat, sight)) is not None and bool(reason) != bool(turns.snag):
        job.bus.call(RecordSnag(job.ref, reason))
    if (work.unanswered or work.may_rest or turns.snag) and not (turns.answering or turns.waits or turns.handover):
        pause = min(job.pause or JOB_SECONDS, JOB_SECONDS if sight.at_rest else TURN_SECONDS)
        job.pause = pause if work.mailbox.pending_for is None else job.pause


def _snag(job: Job, harness: Harness, seat: Seat, sight: Sight) -> str | None:
    """What it needs a person for: "" for nothing, and None if that cannot be told yet."""
    work, allowed = job.work, min(DIALOG_SECONDS, job.work.manifest.escalate_after_minutes * 60)
    if sight.state == "blocked":
        # Mail that waits behind a dialog is reported as such.
        overdue = allowed and time.time() - sight.since > allowed and sight.since and work.mailbox.pending_for is None
        return AT_A_DIALOG if overdue else None
    if work.held and work.may_rest and sight.at_rest:
        objection = "someone is looking at its pane" if seat.pane.watched else _objection(job, harness, seat, sight)
        return f"cannot be parked, since {objection}" if objection and time.time() - sight.since > TURN_SECONDS else ""
    return ""


def alert(job: Job) -> None:
    if job.work.due:
        job.bus.call(RecordStall(job.ref, "the agent is gone"))


def _report_answer(job: Job, harness: Harness, sight: Sight) -> bool:
    if not job.work.unanswered or sight.state != "idle":
        return False
    # Mail can start another turn the moment that one ends, so the result need not be in the last reply.
    transcript = sight.conversation.transcript if sight.conversation else None
    results = (transcripts.result(transcript, *asked, harness.read_row) for asked in job.work.unanswered.items())
    marker, reply = next(filter(None, results), (sight.marker, sight.reply))
    patience = job.work.manifest.escalate_after_minutes * 60
    busy_behind = bool(sight.background) and (not patience or time.time() - sight.since < patience)
    return job.bus.call(RecordAnswer(job.ref, marker, reply[-REPLY_CHARACTERS:], busy_behind))


def _report_stop(job: Job, sight: Sight, turns: Turns) -> bool:
    mailbox, marker = job.work.mailbox, sight.marker
    if sight.state in ("busy", "unknown") or not (turns.answering or turns.waits or turns.rest_until):
        return False
    if job.launch.harness == "command":  # An ack is all that such a program can tell us.
        if not mailbox.all_received:
            return False
        marker = f"{job.agent.life} {mailbox.last_sent}"
    if sight.state == "blocked":
        stop = Stop("blocked", f"blocked {marker}")
    else:
        stop = Stop("failed" if sight.state == "failed" else "idle", marker)
    return job.bus.call(RecordStop(job.ref, turns.answering, stop, sight.detail))


def _escalate(job: Job, sight: Sight, turns: Turns, obstacle: str) -> None:
    mailbox, allowed = job.work.mailbox, job.work.manifest.escalate_after_minutes * 60
    if sight.state == "busy" and not mailbox.urgent:
        allowed *= LONG_TURN
    if allowed and not turns.stalled and (mailbox.pending_for or 0) > allowed:
        job.bus.call(RecordStall(job.ref, f"{obstacle} ({sight.detail})" if sight.detail else obstacle))


def _consider_parking(job: Job, harness: Harness, seat: Seat, sight: Sight, turns: Turns) -> None:
    if job.agent.park_request:
        job.bus.call(BeginPark(job.ref, sight.marker, _objection(job, harness, seat, sight)))
        return
    if job.work.mailbox.pending_for is not None:
        return
    period = 0 if job.work.may_rest else job.work.manifest.park_after_minutes * 60
    left = max(sight.since, turns.active_at.timestamp()) + period - time.time()
    if left <= 0 and (job.work.restarting or not seat.pane.watched) and not _objection(job, harness, seat, sight):
        job.bus.call(BeginPark(job.ref, sight.marker))
    elif not turns.waits:
        job.pause = left if left > 0 else min(PARK_RETRY_SECONDS, period)


def _objection(job: Job, harness: Harness, seat: Seat, sight: Sight) -> str | None:
    if not sight.at_rest:
        return {"busy": "it is in the middle of a turn", "blocked": "a dialog is open"}.get(sight.state, sight.detail)
    if sight.conversation is None:
        return "its harness does not say which conversation it is in"
    if (box := harness.find_box(seat)) is None:
        return "its screen is not recognised"
    if box.text or any("draft stashed" in row for row in box.above[-1:]):
        return "its input box holds a draft"
    if sight.background:
        return sight.background
    for process in processes.detached([*seat.processes, *processes.tagged(job.tag)], seat.processes[0].pid):
        return f"it has background work, process {process.pid}"
    return None
