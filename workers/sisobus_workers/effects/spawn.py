"""Spawning goes in short steps, a job each, so that one slow start holds up no other."""

import json
import os
import shutil
import sys
import sysconfig
import time
from datetime import timedelta
from pathlib import Path

from dotenv import dotenv_values

from sisobus.config.files import write_private
from sisobus.domain.agents.commands import START_SECONDS
from sisobus.domain.agents.state import Pane
from sisobus.domain.effects.work import IssueLifeToken, RecordPane, RecordReady, RecordSpawnFailure
from sisobus_workers.effects.close import close_pane
from sisobus_workers.harnesses import HARNESSES
from sisobus_workers.harnesses.base import CannotStart
from sisobus_workers.job import Job
from sisobus_workers.panes import launcher, processes
from sisobus_workers.panes.tmux import LivePane

LAUNCHER_SECONDS = 2


def spawn(job: Job) -> None:
    if not job.work.due:
        return
    pane = job.tmux.find(job.tag)
    try:
        if job.agent.pane is None:
            _open(job, pane)
        else:
            _bring_up(job, pane)
    except CannotStart as error:
        screen = job.tmux.screen(pane).strip() if pane else ""
        if pane:
            close_pane(job, pane)
        _orders_file(job).unlink(missing_ok=True)
        job.bus.call(RecordSpawnFailure(job.ref, f"{error}\nIts last screen:\n{screen}" if screen else str(error)))


def _orders_file(job: Job) -> Path:
    return Path(job.home.run, "launch", job.tag)


def _open(job: Job, pane: LivePane | None) -> None:
    """The pane starts with a launcher that waits, so the hub knows its pid before the agent can call."""
    _orders(job)  # Whatever can be seen to be wrong is said now, before there is a pane to clean up.
    if not (begun := job.begin_or_take_over()):
        return
    if pane is None:
        for earlier in job.tmux.panes():
            if earlier.dead and earlier.tag.startswith(job.every_life):
                job.tmux.kill(earlier)
        command = [sys.executable, "-I", "-S", launcher.__file__, str(_orders_file(job))]
        pane = job.tmux.open(job.team, job.agent.name, command)
    job.bus.call(RecordPane(job.ref, begun.attempt, Pane(pane.id, pane.pid, pane.server_pid)))


def _bring_up(job: Job, pane: LivePane | None) -> None:
    if pane is None or pane.dead:
        raise CannotStart(f"{processes.why_ended(pane)} before it was ready.".capitalize())
    orders = _orders_file(job)
    if processes.runs(pane.pid, str(orders)):
        token = job.bus.call(IssueLifeToken(job.ref)).token
        write_private(str(orders), json.dumps(_orders(job, token)).encode())
        deadline = time.monotonic() + LAUNCHER_SECONDS
        while processes.runs(pane.pid, str(orders)) and time.monotonic() < deadline:
            time.sleep(0.005)
    elif ready := HARNESSES[job.launch.harness].ready(job, pane):
        orders.unlink(missing_ok=True)
        job.bus.call(RecordReady(job.ref, ready.session))
    elif job.work.now - job.agent.since > timedelta(seconds=START_SECONDS):
        raise CannotStart(f"It was not ready after {START_SECONDS} s.")


def _orders(job: Job, token: str = "") -> dict[str, object]:
    launch = job.launch
    if not os.path.isdir(launch.cwd):
        raise CannotStart(f"The folder {launch.cwd} does not exist. Give another with --cwd.")
    env = {"HOME": launch.home, "PATH": launch.path, "LANG": "C.UTF-8", **_team_env(job)}
    # The agent needs the `sisobus` command, but our environment's Python must not shadow its own.
    if not shutil.which("sisobus", path=env["PATH"]):
        env["PATH"] += os.pathsep + sysconfig.get_path("scripts")
    env |= {
        "SISOBUS_HOME": job.home.path,
        "SISOBUS_TEAM": job.team,
        "SISOBUS_AGENT": job.agent.name,
        "SISOBUS_LIFE": job.tag,
        "SISOBUS_TOKEN": token,
    }
    command = HARNESSES[launch.harness].command(job)
    if not shutil.which(os.path.join(launch.cwd, command[0]) if "/" in command[0] else command[0], path=env["PATH"]):
        raise CannotStart(f"The program {command[0]!r} was not found, or cannot be run. Check its name and PATH.")
    return {"command": command, "cwd": launch.cwd, "env": env, "umask": launch.umask}


def _team_env(job: Job) -> dict[str, str]:
    path = job.home.team_env(job.team)
    try:
        values = dotenv_values(path, encoding="utf-8-sig", interpolate=False)
    except UnicodeDecodeError as error:
        raise CannotStart(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    return {name: value for name, value in values.items() if value is not None}
