"""The one RQ job. It holds the pane's lock, asks the hub what is owed, and does that.

A job that finds its pane not ready just returns. The effect is still owed, so the hub sends another.
"""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from rq import get_current_job

from sisobus.client.session import Session
from sisobus.config.files import try_lock
from sisobus.config.worker import WorkerSetup
from sisobus.domain.effects.state import EffectKind
from sisobus.domain.effects.work import EndJob, Look
from sisobus.domain.errors import NotNow, SisobusError
from sisobus_workers.effects.close import close
from sisobus_workers.effects.deliver import deliver
from sisobus_workers.effects.forward import forward
from sisobus_workers.effects.spawn import spawn
from sisobus_workers.job import Job
from sisobus_workers.panes.tmux import Tmux

logger = logging.getLogger(__name__)

_EFFECTS: dict[EffectKind, Callable[[Job], None]] = {
    "spawn": spawn,
    "deliver": deliver,
    "forward": forward,
    "close": close,
}
_setup: WorkerSetup


def configure(setup: WorkerSetup) -> None:
    global _setup
    _setup = setup


@cache
def _bus(team: str) -> Session:
    return Session(team, _setup.token, home=_setup.home, timeout=2, autostart=False)


def run(team: str, kind: EffectKind, agent: str) -> None:
    bus = _bus(team)
    try:
        locks = bus.home.file("locks", team)
        os.makedirs(locks, mode=0o700, exist_ok=True)
        # Refusing a stale outcome does not stop a paused worker from typing later. The lock does.
        with try_lock(f"{locks}/{agent.replace('/', '.')}") as held:
            if held and (work := bus.call(Look(kind, agent))):
                _perform(Job(bus, Tmux(_setup.tmux, bus.home.tmux_socket), _setup.installation, team, work))
    except SisobusError as error:
        logger.warning("Left the %s for %s/%s to the next job: %s", kind, team, agent, error)
    finally:
        with suppress(SisobusError):
            if current := get_current_job():
                bus.call(EndJob(current.id))


def _perform(job: Job) -> None:
    try:
        _EFFECTS[job.ref.kind](job)
    except Exception as error:
        # Trouble with the hub says nothing about the effect, so it uses up no attempt.
        if isinstance(error, SisobusError) and (isinstance(error, NotNow) or error.code == "stale_attempt"):
            raise
        logger.exception("The %s for %s/%s failed", job.ref.kind, job.team, job.ref.agent)
        if job.work.due:
            job.fail(str(error) or repr(error))
