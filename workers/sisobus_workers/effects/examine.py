"""Evidence for the watchdog: an agent's vitals, and how a life ended. The hub draws the conclusions."""

import logging
import os
import re
import time
from contextlib import suppress
from zlib import crc32

import psutil

from sisobus.domain.effects.work import RecordGone
from sisobus.domain.watchdog.commands import RecordVitals, Vitals
from sisobus.domain.watchdog.state import Ending
from sisobus_workers.harnesses import transcripts
from sisobus_workers.harnesses.base import Harness, Sight
from sisobus_workers.job import Job
from sisobus_workers.panes import processes, terminal
from sisobus_workers.panes.host import PaneError
from sisobus_workers.seat import Seat, find_seat, how_it_ended, why_ended

logger = logging.getLogger(__name__)

STATUS_SECONDS = 0.1
"""A pane host learns an exit status a moment after the process has ended."""
SHUTDOWN_SECONDS = 10
"""Shorter, and a slow shutdown leaves agents gone. Longer, and the parent of one that was killed hears of it late."""

_ON_PURPOSE = ("status 0", "status 130", "signal 2", "signal int")
"""How /quit, Ctrl-D and Ctrl-C end a program."""
_AS_IN_A_SHUTDOWN = ("signal 15", "signal term", "status 143", "signal 1", "signal hup", "status 129")
_RETRYING = re.compile(r"(?i)\bretrying\b.*\d|\breconnecting\W+\d")


def report_vitals(job: Job, harness: Harness, seat: Seat, sight: Sight) -> bool:
    """True if the hub acted on them. A failure to take them must not keep mail from the agent."""
    try:
        vitals = _vitals(job, harness, seat, sight)
    except (PaneError, OSError, psutil.Error) as error:
        logger.warning("Could not examine %s/%s: %s", job.team, job.agent.name, error)
        return False
    return job.bus.call(RecordVitals(job.ref, vitals))


def _vitals(job: Job, harness: Harness, seat: Seat, sight: Sight) -> Vitals:
    is_program, box = job.launch.harness == "command", harness.find_box(seat)
    conversation = sight.conversation or job.agent.conversation
    transcript = conversation.transcript if conversation else None
    screen, deaf = crc32(seat.screen().encode()), _deafness(harness, seat, sight)
    return Vitals(
        sight=sight.state,
        detail=sight.detail[:300],
        progress=str(_cpu(seat) if is_program else (_size(transcript), sight.since) if transcript else screen),
        screen=screen,
        call="" if sight.at_rest else transcripts.open_call(transcript, harness.read_row),
        process=_started(job, seat, thorough=bool(deaf)),
        deaf=deaf,
        retrying=box is not None and any(map(_RETRYING.search, box.above[-3:])),
        watched=seat.pane.watched,
        box="empty" if is_program else "hidden" if box is None else "draft" if box.text else "empty",
    )


def _size(path: str) -> int:
    with suppress(OSError):
        return os.path.getsize(path)
    return 0


def _cpu(seat: Seat) -> float:
    with suppress(psutil.Error):
        return sum(sum(process.cpu_times()[:2]) for process in seat.processes)
    return time.monotonic()  # One of them has just ended, which is a change too.


def _started(job: Job, seat: Seat, thorough: bool) -> str:
    """Finding those that have left its tree means reading every process, so only a restart is worth it."""
    first, *others = seat.processes
    found = processes.detached([*others, *(processes.tagged(job.tag) if thorough else ())], first.pid)
    if job.launch.harness == "command" and not seat.is_frozen():
        found += others
    for process in found:
        with suppress(psutil.Error):
            return f"its process {process.pid} ({process.name()}) is running"  # A command line may hold a secret.
    return ""


def _deafness(harness: Harness, seat: Seat, sight: Sight) -> str:
    if seat.is_frozen():
        return "its process is stopped by a signal"
    answers = harness.answers(seat, sight)
    if answers is None and (unread := terminal.unread(seat.pane.tty)):
        return f"{unread:,} bytes that were typed to it lie unread"
    return "it does not answer on its socket" if answers is False else ""


def outage(job: Job, seat: Seat | None) -> str | None:
    """What went down, if the life's pane went with it. One pane that was closed leaves its host running."""
    if (pane := job.agent.pane) is None or (seat and seat.pid):
        return None
    if processes.is_of_an_earlier_boot(pane.born):
        return "the machine was restarted"
    # Someone else's tmux exits with its last pane, so there the two cannot be told apart.
    if job.launch.adopted or job.host.has_run_since(pane, job.agent.since):
        return None
    return f"{job.launch.place.host} went down"


def awaits_a_shutdown(job: Job, seat: Seat | None) -> bool:
    """A shutdown may reach an agent before the hub. Recorded then, its end would cost it its tasks and its resume.

    Left unrecorded, it is found after the boot as the outage that it was.
    """
    if seat is None or not seat.pane.dead or how_it_ended(seat.pane) not in _AS_IN_A_SHUTDOWN:
        return False
    if (age := job.age_of_memo(word := f"{job.tag} ended")) is None:
        job.memo.write_text(word)
    job.pause = 1
    return (age or 0) < SHUTDOWN_SECONDS


def record_end(job: Job, harness: Harness, seat: Seat | None) -> None:
    if seat and not seat.pane.dead and not seat.processes:
        time.sleep(STATUS_SECONDS)
        seat = find_seat(job.site, job.team, job.agent)
    crashed = seat is not None and seat.pane.dead and how_it_ended(seat.pane) not in _ON_PURPOSE
    if not (down := outage(job, seat)) and awaits_a_shutdown(job, seat):
        return
    ending: Ending = "outage" if down else "crash" if crashed else "quit"
    transcript = job.agent.conversation.transcript if job.agent.conversation else None
    last = transcripts.ending(transcript, harness.read_row).row
    # Not any row of a turn: Claude Code's note that a person pressed Esc is one too.
    mid_turn = last.kind == "heard" or bool(last.calls or last.returns)
    job.bus.call(RecordGone(job.ref, down or why_ended(seat, job.launch.adopted) or "", ending, mid_turn))
