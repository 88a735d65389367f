"""One job starts a step in a workspace, and a later one finds what it printed. The step holds a lock on that file."""

import fcntl
import os
import subprocess
import sys
import threading
from pathlib import Path

import msgspec

from sisobus.config.files import try_lock
from sisobus.domain.agents.state import Launch
from sisobus.domain.effects.work import RecordStep, StepResult
from sisobus.domain.teams.state import Surroundings
from sisobus_workers.harnesses.base import CannotStart
from sisobus_workers.job import Job
from sisobus_workers.orders import Orders, launcher_command
from sisobus_workers.panes import processes

TERM_SECONDS = 2


def step(job: Job) -> None:
    attempt = job.work.attempt
    if not job.work.due:
        return
    if job.work.called_off or (attempt and attempt.failed):  # A gate may have outlived the step that ran it.
        processes.terminate(processes.among({}, _tag(job)), TERM_SECONDS)
        processes.kill({}, _tag(job))
    if job.work.called_off:
        job.bus.call(RecordStep(job.ref, StepResult()))
        _result_file(job, attempt.mark if attempt else "").unlink(missing_ok=True)
        return
    if attempt is None or attempt.failed:
        try:
            _start(job)
        except CannotStart as error:
            job.bus.call(RecordStep(job.ref, StepResult(str(error))))
        return
    path = _result_file(job, attempt.mark)
    with try_lock(str(path)) as ended:
        if not ended:
            return
    try:
        job.bus.call(RecordStep(job.ref, msgspec.json.decode(path.read_bytes(), type=StepResult)))
    except msgspec.DecodeError:
        job.fail("The step was cut short.")
    path.unlink()


def _tag(job: Job) -> str:
    return job.site.tag(job.team, job.ref.agent, f"{job.ref.life}.")


def _result_file(job: Job, mark: str) -> Path:
    return Path(job.site.home.file("locks", job.team, f"{job.ref.agent}.{mark}"))


def _start(job: Job) -> None:
    work, mark = job.work, os.urandom(6).hex()
    assert work.workspace is not None
    given = work.surroundings or Surroundings(os.path.expanduser("~"), os.defpath, 0o022)
    launch = Launch(
        "command", work.workspace.repository.path, given.home, given.path, given.umask, user=work.manifest.user
    )
    if not os.path.isdir(launch.cwd):
        raise CannotStart(f"The repository {launch.cwd} does not exist. Correct its path in team.yaml.")
    orders, path = Orders(job.site, job.team, launch), Path(job.site.home.run, "launch", mark)
    # A gate runs what an agent wrote. With no token at all, that would speak to the hub as the operator.
    orders.env |= {"SISOBUS_TOKEN": "none", "SISOBUS_LIFE": _tag(job), "GIT_TERMINAL_PROMPT": "0"}
    job.begin(mark)
    arguments = [msgspec.json.encode(work.workspace).decode(), "again" if work.attempt else "first"]
    orders.write(path, [sys.executable, "-I", "-m", "sisobus_workers.worktrees", *arguments])
    with _result_file(job, mark).open("wb") as result:
        fcntl.flock(result, fcntl.LOCK_EX)
        running = subprocess.Popen(
            launcher_command(path), stdin=subprocess.DEVNULL, stdout=result, start_new_session=True
        )
    threading.Thread(target=running.wait, daemon=True).start()
