import asyncio
import logging
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from sisobus.config.settings import EMBEDDED
from sisobus.domain.errors import Damaged, Refused, SisobusError
from sisobus.domain.names import SYSTEM, check_known
from sisobus.domain.restores.commands import AdoptMend, CheckLog, Cut, TakeCut
from sisobus.hub.handlers.base import Call, Host, chore, handles
from sisobus.hub.writer import RECHECK_DAMAGE_SECONDS, Writer
from sisobus.store import mending, room

logger = logging.getLogger(__name__)

ROOM_SECONDS = 0.25


@handles(TakeCut)
async def take_cut(query: TakeCut, call: Call) -> Cut:
    """Whatever one log's event causes in another comes after the hub has acknowledged it, so no cause is left out."""
    bus = call.bus
    await bus.load_all()
    await call.read()
    return Cut(bus.shared.installation, {log: bus.writer(log).head for log in (SYSTEM, *bus.teams())})


def _writer_of(log: str, call: Call) -> Writer:
    check_known(log, (SYSTEM, *call.bus.teams()), "team")
    return call.bus.writer(log)


@handles(CheckLog)
async def check_log(query: CheckLog, call: Call) -> None:
    writer = _writer_of(query.log, call)
    with suppress(Damaged):
        await writer.reader.get([max(query.seq, 1)])
    with suppress(Damaged):
        await writer.settled()


@handles(AdoptMend)
async def adopt_mend(command: AdoptMend, call: Call) -> None:
    writer = _writer_of(command.log, call)
    path = writer.projection.folder / mending.PLAN.format(command.plan)
    try:
        plan = msgspec.msgpack.decode(await asyncio.to_thread(path.read_bytes), type=mending.Plan)
    except (OSError, msgspec.DecodeError) as error:
        raise Refused("unknown_mend", "That mend has left nothing to take over. Run `sisobus mend` again.") from error
    await writer.rewrite(partial(mending.carry_out, writer.reader, call.bus.shared.holder, plan))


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
    while True:
        await asyncio.sleep(RECHECK_DAMAGE_SECONDS)
        for writer in list(host.bus.writers.values()):
            if isinstance(writer.problem, Damaged):
                with suppress(SisobusError):
                    await writer.settled()
