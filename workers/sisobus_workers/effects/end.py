"""Leaving nothing of a life running, because its agent is being parked or closed."""

from contextlib import suppress
from pathlib import Path

from sisobus.domain.effects.work import RecordEnded
from sisobus_workers.job import Job
from sisobus_workers.panes import processes
from sisobus_workers.panes.host import PaneError
from sisobus_workers.seat import find_seat


def end(job: Job) -> None:
    if job.work.due and (begun := job.begin_or_take_over()):
        clear_away(job, job.every_life if job.ref.kind == "close" else job.tag)
        job.bus.call(RecordEnded(job.ref, begun.attempt))


def clear_away(job: Job, tags: str) -> None:
    """The panes and processes whose tag starts so, and those of an adopted life, which has no tag."""
    panes, family = list(job.host.tagged(tags).values()), []
    if (own := job.agent.pane) and processes.born(own.pid) == own.born:
        family = processes.tree(own.pid)
        with suppress(PaneError):
            if job.launch.adopted and (seat := find_seat(job.site, job.team, job.agent)):
                panes.append(seat.pane)
    processes.end(family, tags)
    for pane in panes:
        job.host.kill(pane)
    with suppress(KeyError, PaneError):  # A user who does not exist has left no files.
        scratch = Path(job.site.scratch(job.tag, job.launch.user))
        for path in scratch.parent.glob(f"{scratch.name}.*"):
            path.unlink(missing_ok=True)
