"""Commands that wait for the worker that talks to Plane."""

import time
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from sisobus.domain.errands.commands import ReadItem
from sisobus.domain.errors import NotNow, Refused, SisobusError
from sisobus.domain.plane import commands, decide, owed
from sisobus.domain.plane.commands import PlaneStatus, ShowPlane
from sisobus.domain.tasks.board import views
from sisobus.domain.tasks.commands import TaskView
from sisobus.hub.handlers.base import Call, handles
from sisobus.hub.waiting import ANYTHING

LOOK_SECONDS = 0.05
PASSING = ("plane_unavailable", "worker_lost", "no_worker", "still_working", "stale_attempt")
"""Trouble that may end by itself."""
PATIENCE = 3
"""Such failures in a row, before someone who waits is told."""


async def _goes_on(call: Call, deadline: float) -> bool:
    """Wait a moment for the worker, unless that is of no use."""
    mirror = call.host.mirrors.of(call.writer.team, "plane")
    hopeless = mirror.trouble and (mirror.trouble.code not in PASSING or mirror.failures >= PATIENCE)
    if mirror.is_current or hopeless or time.monotonic() >= deadline:
        return False
    await call.bus.waiting.until_touched(call.writer.team, ANYTHING, LOOK_SECONDS)
    return True


@handles(commands.PickIntents)
async def pick(command: commands.PickIntents, call: Call) -> list[commands.Picked]:
    deadline = time.monotonic() + command.wait
    await call.write(command)
    while await _goes_on(call, deadline):
        pass
    return await call.ask(partial(decide.picked, command))


@handles(commands.TakeItem)
async def take(command: commands.TakeItem, call: Call) -> TaskView:
    key, words = await call.ask(partial(decide.key_to_take, command)), ("", "")
    if not call.writer.first_use((await call.read())[1].caller.name, command.key or ""):
        try:
            words = await call.host.errands.ask(ReadItem(call.writer.team, key))
        except Refused as error:
            raise NotNow("not_yet", f"No task was added. {error}") if error.code in PASSING else error from None
    added = (await call.write(commands.AddTakenTask(command, *words, key=command.key))).events[0]
    return (await call.ask(partial(views, [added.task])))[0]


@handles(ShowPlane)
async def show(query: ShowPlane, call: Call) -> PlaneStatus:
    found, mirror = await call.ask(partial(owed.status, query)), call.host.mirrors.of(call.writer.team, "plane")
    if query.check:
        try:
            await mirror.refresh(query.patience())
        except SisobusError as error:
            return replace(found, trouble=error.message)
        found = await call.ask(partial(owed.status, query))
    if mirror.trouble:
        return replace(found, trouble=mirror.trouble.message)
    return replace(found, rest_seconds=int(mirror.pause_left))  # Any other pause of a good pass is under a second.


@handles(commands.SyncPlane)
async def sync(command: commands.SyncPlane, call: Call) -> PlaneStatus:
    deadline, mirror = time.monotonic() + command.wait, call.host.mirrors.of(call.writer.team, "plane")
    await call.write(command)
    with suppress(SisobusError):
        await mirror.refresh(command.wait)
    while await _goes_on(call, deadline):
        pass
    found = await show(ShowPlane(), call)
    if mirror.trouble and mirror.trouble.code not in PASSING:
        raise Refused(mirror.trouble.code, mirror.trouble.message)
    if mirror.trouble or (not mirror.is_current and time.monotonic() >= deadline):
        why = found.trouble or "It keeps inside Plane's rate limit."
        raise NotNow("not_yet", f"The sync has not finished, and goes on by itself. Items owed: {found.owed:,}. {why}")
    if found.dead_letters:
        raise Refused("dead_letters", f"Plane refuses items, {found.dead_letters}. See `sisobus dead-letters`.")
    return found
