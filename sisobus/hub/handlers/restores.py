import asyncio
import logging
from contextlib import suppress
from pathlib import Path

from redis import ResponseError

from sisobus.config.settings import EMBEDDED
from sisobus.domain.errors import Damaged, SisobusError
from sisobus.domain.names import SYSTEM, check_known
from sisobus.domain.restores.commands import Cut, ReloadLog, TakeCut
from sisobus.hub.handlers.base import Call, Host, chore, handles
from sisobus.hub.writer import RECHECK_DAMAGE_SECONDS
from sisobus.store import room, staging

logger = logging.getLogger(__name__)

ROOM_SECONDS = 0.25


@handles(TakeCut)
async def take_cut(query: TakeCut, call: Call) -> Cut:
    """Whatever one log's event causes in another comes after the hub has acknowledged it, so no cause is left out."""
    bus = call.bus
    await bus.load_all()
    await call.read()
    return Cut(bus.shared.installation, {log: bus.writer(log).head for log in (SYSTEM, *bus.teams())})


@handles(ReloadLog)
async def reload_log(command: ReloadLog, call: Call) -> None:
    check_known(command.log, (SYSTEM, *call.bus.teams()), "team")
    await call.bus.writer(command.log).refold()


@chore
async def watch_the_disk(host: Host) -> None:
    """An external server's disk is its own. What the hub keeps on this one can all be rebuilt."""
    if host.settings.redis_url != EMBEDDED:
        return
    shared, folder = host.bus.shared, Path(host.bus.home.file("redis"))
    while True:
        had_room, has_room = shared.full is None, await asyncio.to_thread(room.reserve, folder)
        shared.full = None if has_room else room.disk_full(folder)
        if has_room != had_room:
            logger.warning("%s", shared.full or "The disk has room again, and writes go on.")
        await asyncio.sleep(ROOM_SECONDS)


@chore
async def look_again_at_damage(host: Host) -> None:
    """A team goes on by itself once its events read back, as when the archive's folder has been put right."""
    with suppress(SisobusError, ResponseError):
        await staging.clear(host.bus.store)  # No restore runs beside a hub, so this is what one that died has left.
    while True:
        await asyncio.sleep(RECHECK_DAMAGE_SECONDS)
        for writer in list(host.bus.writers.values()):
            if isinstance(writer.problem, Damaged):
                with suppress(SisobusError):
                    await writer.settled()
