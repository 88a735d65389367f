from sisobus.domain.effects.work import RecordGone, RecordReceipt, RecordSent
from sisobus.domain.messages.envelope import wrap
from sisobus_workers.harnesses import HARNESSES
from sisobus_workers.job import Job
from sisobus_workers.panes import processes
from sisobus_workers.panes.tmux import PaneError


def deliver(job: Job) -> None:
    harness, work, bus = HARNESSES[job.launch.harness], job.work, job.bus
    pane = job.tmux.find(job.tag)
    if pane is None and job.agent.pane and processes.is_child(job.agent.pane.pid, job.agent.pane.server_pid):
        raise PaneError(f"The agent is running, but tmux does not answer on {job.home.tmux_socket}.")

    # What became of the last attempt comes first: the agent may have used its mail and then left.
    attempt, recorded = work.attempt, False
    trace = harness.trace(job, pane, attempt) if attempt else None
    if attempt and trace:
        if trace.sent and not attempt.sent:
            bus.call(RecordSent(job.ref, attempt.seq, harness.channel, harness.gives_receipts))
            recorded = True
        if trace.received:
            bus.call(RecordReceipt(job.ref, trace.received))
            recorded = True

    if ended := processes.why_ended(pane):
        bus.call(RecordGone(job.ref, ended))
    elif pane is None or recorded or not work.due:
        return
    elif attempt and trace and not attempt.failed:
        if trace.lost:
            job.fail(trace.lost, maybe_sent=not trace.certain)
    elif (mark := harness.prepare(job, pane)) is not None:
        begun = job.begin(mark)
        text = "\n".join(wrap(parcel.message, parcel.repeat) for parcel in begun.parcels)
        harness.send(job, pane, text, begun.attempt)
        bus.call(RecordSent(job.ref, begun.attempt, harness.channel, harness.gives_receipts))
