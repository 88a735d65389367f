"""The RQ jobs. That for an effect holds the pane's lock, asks the hub what is owed, and does that.

A job that finds its pane not ready just returns. The effect is still owed, so the hub sends another.
"""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from rq import get_current_job

from sisobus.config.files import try_lock
from sisobus.config.worker import WorkerSetup
from sisobus.domain.effects.state import EffectKind
from sisobus.domain.effects.work import EndJob, Look
from sisobus.domain.errands.commands import AnswerErrand, TakeErrand
from sisobus.domain.errors import NotNow, SisobusError
from sisobus_workers import errands
from sisobus_workers.effects.end import end
from sisobus_workers.effects.forward import forward
from sisobus_workers.effects.spawn import resume, spawn
from sisobus_workers.effects.tend import alert, tend
from sisobus_workers.effects.workspace import step
from sisobus_workers.harnesses.base import CannotStart
from sisobus_workers.job import Job
from sisobus_workers.panes.host import PaneError
from sisobus_workers.site import Site, Sluggish

logger = logging.getLogger(__name__)

SLUGGISH_SECONDS = 0.9
"""After a job this long, the agent's jobs go to the patient worker until one is quick again."""

_EFFECTS: dict[EffectKind, Callable[[Job], None]] = {
    "spawn": spawn,
    "deliver": tend,
    "forward": forward,
    "park": end,
    "resume": resume,
    "close": end,
    "alert": alert,
    "workspace": step,
}
_site: Site


def configure(setup: WorkerSetup) -> None:
    global _site
    _site = Site(setup)


def run(team: str, kind: EffectKind, agent: str) -> None:
    bus, job, began, sluggish = _site.bus(team), None, time.monotonic(), False
    try:
        locks = _site.home.file("locks", team)
        os.makedirs(locks, mode=0o700, exist_ok=True)
        # Refusing a stale outcome does not stop a paused worker from typing later. The lock does.
        with try_lock(f"{locks}/{agent.replace('/', '.')}") as held:
            if held and (work := bus.call(Look(kind, agent))):
                _perform(job := Job(_site, team, work))
    except Sluggish:
        sluggish = True
    except SisobusError as error:
        logger.warning("Left the %s for %s/%s to the next job: %s", kind, team, agent, error)
    finally:
        with suppress(SisobusError):
            if current := get_current_job():
                sluggish |= time.monotonic() - began > SLUGGISH_SECONDS
                bus.call(EndJob(current.id, sluggish, job.pause if job else None))


def _perform(job: Job) -> None:
    try:
        _EFFECTS[job.ref.kind](job)
    except Sluggish:
        raise
    except Exception as error:
        # Trouble with the hub says nothing about the effect, so it uses up no attempt.
        if isinstance(error, SisobusError) and (isinstance(error, NotNow) or error.code == "stale_attempt"):
            raise
        logger.exception("The %s for %s/%s failed", job.ref.kind, job.team, job.ref.agent)
        if job.work.due:
            job.fail(str(error) or repr(error))


def run_errand(id: str) -> None:
    bus = _site.bus(None)
    if (errand := bus.call(TakeErrand(id))) is None:
        return
    try:
        answer = AnswerErrand(id, msgspec.Raw(msgspec.json.encode(errands.run(_site, errand))))
    except SisobusError as error:
        answer = AnswerErrand(id, refusal=(error.code, error.message))
    except CannotStart as error:
        answer = AnswerErrand(id, refusal=("invalid_launch", str(error)))
    except PaneError as error:
        answer = AnswerErrand(id, refusal=("pane_host_failed", f"{error} Check the pane host, and try again."))
    except Exception as error:
        logger.exception("The errand %s failed", type(errand).__name__)
        answer = AnswerErrand(id, refusal=("internal_error", f"A worker failed with {error!r}. See the hub's log."))
    bus.call(answer)
