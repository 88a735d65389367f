from sisobus.domain.effects.work import RecordClosed
from sisobus_workers.job import Job
from sisobus_workers.panes import processes
from sisobus_workers.panes.tmux import LivePane


def close(job: Job) -> None:
    if not job.work.due or not (begun := job.begin_or_take_over()):
        return
    for pane in job.tmux.panes():
        if pane.tag.startswith(job.every_life):
            close_pane(job, pane)
    job.bus.call(RecordClosed(job.ref, begun.attempt))


def close_pane(job: Job, pane: LivePane) -> None:
    if not pane.dead:
        processes.end(processes.tree(pane.pid))
    job.tmux.kill(pane)
