"""Leaving nothing of a life running, because its agent is being parked or closed.

One job sends TERM and a later one KILL, so that a program which takes its time holds up no worker.
"""

import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from sisobus.domain.effects.work import RecordEnded
from sisobus_workers.job import Job
from sisobus_workers.panes import processes
from sisobus_workers.panes.host import LivePane, PaneError
from sisobus_workers.seat import find_seat
from sisobus_workers.terminals import Terminals

TERM_SECONDS = 3
LOOK_SECONDS = 0.1
ABANDONED_SECONDS = 0.5
"""The time between TERM and KILL for what is left of a life that has already failed or ended."""


class _Mark(msgspec.Struct):
    family: dict[int, str]
    """When each process was born. A child that has dropped the tag cannot be found once its parent has ended."""
    adopted: LivePane | None = None


def end(job: Job) -> None:
    attempt, closing = job.work.attempt, job.ref.kind == "close"
    tags = job.every_life if closing else job.tag
    if not job.work.due:
        return
    panes = _panes(job, tags)
    if attempt is None or attempt.failed:
        seat = find_seat(job.site, job.team, job.agent) if job.agent.launch and job.launch.adopted else None
        mark = _Mark(_family(job), seat.pane if seat and seat.pid else None)
        seq, age = job.begin(msgspec.json.encode(mark).decode()).attempt, 0.0
        processes.terminate(processes.among(mark.family, tags), LOOK_SECONDS)
    else:
        mark = msgspec.json.decode(attempt.mark, type=_Mark)
        seq, age = attempt.seq, (job.work.now - attempt.at).total_seconds()
    if age < TERM_SECONDS and processes.among(mark.family, tags):
        job.pause = LOOK_SECONDS * 2
        return
    processes.kill(mark.family, tags)
    _tidy(job, [*panes, *filter(None, [mark.adopted])])
    if job.agent.launch and not job.launch.adopted:
        job.host.release()
    if closing and job.agent.has_terminals:
        Terminals(job.site).kill_all(job.team, job.agent.name)
    job.bus.call(RecordEnded(job.ref, seq))


def clear_away(job: Job) -> None:
    """All that any life of this agent has left, in one step."""
    panes, family = _panes(job, job.every_life), _family(job)
    processes.terminate(processes.among(family, job.every_life), ABANDONED_SECONDS)
    processes.kill(family, job.every_life)
    _tidy(job, panes)


def _panes(job: Job, tags: str) -> list[LivePane]:
    if job.agent.launch is None:
        return []
    return list(job.site.promptly(job.launch.place, lambda: job.host.tagged(tags)).values())


def _family(job: Job) -> dict[int, str]:
    own = job.agent.pane
    return processes.family(own.pid) if own and processes.born(own.pid) == own.born else {}


def _tidy(job: Job, panes: list[LivePane]) -> None:
    for pane in panes:
        job.host.kill(pane)
    with suppress(KeyError, PaneError):  # A user who does not exist has left no files.
        scratch = Path(job.site.scratch(job.tag, job.launch.user if job.agent.launch else None))
        shutil.rmtree(f"{scratch}.d", ignore_errors=True)
        for path in scratch.parent.glob(f"{scratch.name}.s*"):
            path.unlink(missing_ok=True)
