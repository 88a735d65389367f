"""Spawning goes in short steps, a job each, so that one slow start holds up no other."""

import os
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import psutil

from sisobus.client.session import Session
from sisobus.client.transport import is_listening
from sisobus.domain.agents.commands import START_SECONDS
from sisobus.domain.agents.state import Pane
from sisobus.domain.effects.work import IssueLifeToken, ReadBody, RecordPane, RecordReady, RecordSpawnFailure, Wake
from sisobus.domain.tools import harmless_commands, harmless_tools, tools_for
from sisobus.domain.turns.state import CUT_OFF
from sisobus.kit import Unreadable, contract
from sisobus_workers import pools
from sisobus_workers.effects import examine
from sisobus_workers.effects.end import clear_away
from sisobus_workers.harnesses import HARNESSES, dialogs
from sisobus_workers.harnesses.base import CannotStart, Plan
from sisobus_workers.job import Job
from sisobus_workers.orders import Orders, launcher_command
from sisobus_workers.panes import processes
from sisobus_workers.panes.host import HostRefused
from sisobus_workers.seat import Seat, find_seat, why_ended

LAUNCHER_SECONDS = 2
LOOK_AGAIN_SECONDS = 0.1
HERDR_SECONDS = 5
"""Between looks for a herdr session that an outage ended. Only its user starts it again."""
INSTRUCTION_BYTES = 100 * 1024
"""They are one argument, of which Linux allows 128 KiB."""


def resume(job: Job) -> None:
    last = job.work.turns.last_stop if job.work.turns else None
    if last and last.marker.startswith(CUT_OFF) and _herdr_is_down(job):
        job.pause = HERDR_SECONDS
    elif job.work.due:
        job.bus.call(Wake(job.ref))


def _herdr_is_down(job: Job) -> bool:
    return job.launch.place.host == "herdr" and not is_listening(job.launch.place.socket)


def spawn(job: Job) -> None:
    if not job.work.due:
        return
    job.pause = LOOK_AGAIN_SECONDS
    outage = None
    try:
        if job.agent.pane is None:
            _open(job)
        elif outage := examine.outage(job, seat := find_seat(job.site, job.team, job.agent)):
            raise CannotStart(f"Its pane was lost before it was ready, since {outage}.")
        else:
            _bring_up(job, seat)
    except (CannotStart, HostRefused) as error:
        screen = ""
        with suppress(HostRefused):  # Then it never opened a pane.
            if pane := job.host.tagged(job.tag).get(job.tag):
                screen = Seat(job.host, pane).last_screen()
            clear_away(job)
            job.host.release()
        _orders_file(job).unlink(missing_ok=True)
        account = f"{error}\nIts last screen:\n{screen}" if screen else str(error)
        job.bus.call(RecordSpawnFailure(job.ref, account, outage))


def _orders_file(job: Job) -> Path:
    return Path(job.site.home.run, "launch", job.tag)


def _launcher(job: Job, pid: int) -> psutil.Process | None:
    command = launcher_command(_orders_file(job))
    return next((process for process in processes.tree(pid) if processes.words(process)[1:] == command[1:]), None)


def _open(job: Job) -> None:
    """The pane starts with a launcher that waits, so the hub knows its pid before the agent can call."""
    pane = job.site.promptly(job.launch.place, lambda: job.host.tagged(job.tag)).get(job.tag)
    if pane is None or pane.dead:
        orders, _ = _orders(job)
        if pool := job.launch.pool:
            job.site.promptly(pool, lambda: pools.check(pool, orders.env, job.agent.parent))
        if _herdr_is_down(job):
            raise CannotStart(
                f"The team's herdr session does not answer on {job.launch.place.socket}. Start it, or move the team "
                "by applying a manifest that names a `host`."
            )
        clear_away(job)  # Or two lives might share one conversation.
        if not job.begin_or_take_over():
            return
        pane = job.host.open(job.launch.space or job.team, job.agent.name, job.tag, launcher_command(_orders_file(job)))
    deadline = time.monotonic() + LAUNCHER_SECONDS
    while time.monotonic() < deadline:
        if (launcher := _launcher(job, pane.pid)) and (born := processes.born(launcher.pid)):
            job.bus.call(RecordPane(job.ref, Pane(pane.id, pane.tab, launcher.pid, launcher.ppid(), born, pane.pid)))
            return
        time.sleep(0.002)
    _check_time(job)


def _bring_up(job: Job, seat: Seat | None) -> None:
    if seat is None or seat.pid is None or not seat.processes:
        if seat and not seat.pane.dead:
            return _check_time(job)  # The host is about to learn the exit status.
        if examine.awaits_a_shutdown(job, seat):
            return None
        raise CannotStart(f"{why_ended(seat)} before it was ready.".capitalize())
    harness = HARNESSES[job.launch.harness]
    if _launcher(job, seat.pid):
        orders, command = _orders(job)
        orders.env["SISOBUS_TOKEN"] = job.bus.call(IssueLifeToken(job.ref)).token
        if harness.speaks_mcp:
            _wake_mcp(job.site.setup.url, orders.env["SISOBUS_TOKEN"])
        job.memo.write_text(job.tag)
        orders.write(_orders_file(job), command)
        deadline = time.monotonic() + LAUNCHER_SECONDS
        while _launcher(job, seat.pid) and time.monotonic() < deadline:
            time.sleep(0.005)
    elif not dialogs.answer(seat, harness.dialogs, job.launch) and harness.is_ready(seat):
        _orders_file(job).unlink(missing_ok=True)
        job.bus.call(RecordReady(job.ref, harness.see(seat).conversation))
    else:
        _check_time(job)
    return None


def _wake_mcp(url: str, token: str) -> None:
    """The hub loads its MCP server on first use. A harness would not wait that long, and begin with no tools."""
    with Session(token=token, url=url) as hub:
        hub.post("/mcp/stdio", b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}', hub.timeout)


def _check_time(job: Job) -> None:
    """From when it got its orders, if it has: a launcher may have waited for a hub that was down."""
    if (age := job.age_of_memo(job.tag)) is not None and age < START_SECONDS:
        return
    if job.work.now - job.agent.since > timedelta(seconds=START_SECONDS):
        raise CannotStart(f"It was not ready after {START_SECONDS} s.")


def _orders(job: Job) -> tuple[Orders, list[str]]:
    launch, agent, site = job.launch, job.agent, job.site
    orders = Orders(site, job.team, launch)
    orders.belong_to(agent.name, job.tag, site.scratch(job.tag, launch.user))
    ahead = [job.bus.call(ReadBody(launch.operating_model.seq)).strip()] if launch.operating_model else []
    earlier = agent.conversation
    if earlier and earlier.transcript and not os.path.exists(earlier.transcript):
        raise CannotStart(f"Its conversation, {earlier.transcript}, is no longer there. `sisobus spawn` starts anew.")
    manifest = job.work.manifest
    orders.env["SISOBUS_HUMAN_ONLY"] = "\n".join(manifest.human_only)
    try:
        instructions = "\n\n".join([*ahead, contract(job.team, agent, job.work.persona, manifest)])
    except Unreadable as error:
        raise CannotStart(str(error)) from error
    if len(instructions.encode()) > INSTRUCTION_BYTES:
        raise CannotStart("Its operating model, skills and persona are over 100 KiB together. Shorten them.")
    plan = Plan(
        launch=launch,
        title=f"{job.team}-{agent.name}",
        instructions=instructions,
        resumes=earlier if earlier and earlier.transcript else None,
        harmless=harmless_commands(agent.role),
        tools=list(tools_for([agent.role])) if launch.unattended else harmless_tools(agent.role),
        mcp_url=f"{site.setup.url}/mcp",
    )
    command = HARNESSES[launch.harness].command(plan)
    orders.check_program(command[0])
    return orders, command
