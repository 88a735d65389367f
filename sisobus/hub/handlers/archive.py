import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial
from weakref import WeakKeyDictionary

from sisobus.domain.archive.commands import Erase, Erased, MoveToArchive, Shelved, ShowArchive
from sisobus.domain.errors import NotNow
from sisobus.domain.history.commands import TakeCheckpoint
from sisobus.domain.names import SYSTEM
from sisobus.hub import wire
from sisobus.hub.archiver import Archiver, no_archive
from sisobus.hub.bus import Bus
from sisobus.hub.eraser import Eraser
from sisobus.hub.handlers.base import Call, Host, chore, handles
from sisobus.hub.writer import Writer
from sisobus.store import rewriting

logger = logging.getLogger(__name__)

ROUND_SECONDS = 1
RETRY_SECONDS = 60
_ERASING = "erasing"


class _Upkeep:
    def __init__(self) -> None:
        self.erasing = asyncio.Lock()
        self.troubles: dict[str, tuple[float, str]] = {}
        """For a log, or for erasing: when to try again, and what went wrong."""
        self.looked: dict[str, tuple[int, int]] = {}

    async def attempt(self, what: str, work: Callable[[], Awaitable[None]]) -> None:
        retry, known = self.troubles.get(what, (0, ""))
        if time.monotonic() < retry:
            return
        try:
            await work()
            self.troubles.pop(what, None)
        except Exception as error:  # noqa: BLE001 - `failure` logs a fault
            failure = wire.failure(error, "the archive")
            if failure.message != known:
                logger.warning("%s is behind: %s", "Erasing" if what == _ERASING else f"Archiving {what}", failure)
            passing = isinstance(failure, NotNow) and failure.code not in ("archive_unavailable", "rewrite_failed")
            self.troubles[what] = time.monotonic() + (0 if passing else RETRY_SECONDS), failure.message


_upkeeps = WeakKeyDictionary[Bus, _Upkeep]()


def _upkeep(bus: Bus) -> _Upkeep:
    return _upkeeps.setdefault(bus, _Upkeep())


async def _writers(team: str | None, call: Call, logs: list[str]) -> list[Writer]:
    if team is None:
        return [call.bus.writer(log) for log in logs]
    return [(await call.bus.admit(TakeCheckpoint(team=team), call.credential))[0]]  # It refuses an unknown team.


@handles(MoveToArchive)
async def move_to_archive(command: MoveToArchive, call: Call) -> list[Shelved]:
    if call.bus.store.archive is None:
        raise no_archive()
    done = []
    for writer in await _writers(command.team, call, call.bus.teams()):
        archiver = Archiver(call.bus, writer)
        if command.team is None and writer.problem:
            done.append(Shelved(writer.team, 0, 0, 0, 0, None, trouble=writer.problem.message))
            continue
        done.append(await archiver.status(moved=await archiver.run(command.keep)))
        _upkeep(call.bus).troubles.pop(writer.team, None)
    if any(one.moved for one in done):
        await rewriting.rewrite(call.bus.store)
    return done


@handles(ShowArchive)
async def show_archive(query: ShowArchive, call: Call) -> list[Shelved]:
    troubles, found = _upkeep(call.bus).troubles, []
    for writer in await _writers(query.team, call, [SYSTEM, *call.bus.teams()]):
        trouble = troubles.get(writer.team, (0, None))[1]
        if writer.projection.state.archive.erasing and _ERASING in troubles:
            trouble = f"An erasure is not finished. {troubles[_ERASING][1]}"
        if writer.problem:
            found.append(Shelved(writer.team, 0, 0, 0, 0, None, trouble=writer.problem.message))
        else:
            found.append(await Archiver(call.bus, writer).status(trouble))
    return [one for one in found if one.team != SYSTEM or one.files or one.trouble]


@handles(Erase)
async def erase(command: Erase, call: Call) -> Erased:
    _, context = await call.read()
    async with _upkeep(call.bus).erasing:
        return await Eraser(call.host).erase(command, call.writer, call.credential, context.caller.name)


async def _look_after(host: Host, writer: Writer) -> None:
    upkeep, keep = _upkeep(host.bus), host.settings.archive_keep
    position = writer.loads, writer.projection.state.seq
    if not upkeep.erasing.locked():
        await Eraser(host).catch_up(writer)
    store, archiver = host.bus.store, Archiver(host.bus, writer)
    if store.archive and await archiver.is_due(keep) and await archiver.run(keep) and await rewriting.is_bloated(store):
        await rewriting.rewrite(store)
    upkeep.looked[writer.team] = position


@chore
async def keep_archives(host: Host) -> None:
    upkeep = _upkeep(host.bus)
    while True:
        for writer in [one for one in host.bus.writers.values() if one.problem is None]:
            if upkeep.looked.get(writer.team) != (writer.loads, writer.projection.state.seq):
                await upkeep.attempt(writer.team, partial(_look_after, host, writer))
        await asyncio.sleep(ROUND_SECONDS)


@chore
async def finish_erasures(host: Host) -> None:
    upkeep = _upkeep(host.bus)
    while True:
        if any(writer.projection.state.archive.erasing for writer in host.bus.writers.values()):
            async with upkeep.erasing:
                await upkeep.attempt(_ERASING, Eraser(host).finish)
        await asyncio.sleep(ROUND_SECONDS)
