"""Finding damage in every log, and repairing it: from what is left, from a backup, or by giving it up."""

import asyncio
import os
import shlex
import shutil
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, aclosing
from pathlib import Path

import msgspec
from msgspec import Struct

from sisobus.client.sync import Client
from sisobus.client.transport import is_listening
from sisobus.config import settings
from sisobus.config.files import write_private
from sisobus.config.home import Home
from sisobus.domain.errors import Damaged, Refused
from sisobus.domain.installation.events import InstallationCreated, TeamRegistered
from sisobus.domain.names import SYSTEM
from sisobus.domain.restores.commands import AdoptMend, CheckLog, NoteMend
from sisobus.domain.restores.events import BackupTaken, Spans, count_of
from sisobus.operations.mend_plan import make_plan
from sisobus.operations.offline import StandIn, beside_the_hub, check_local, check_operator, instead_of_the_hub
from sisobus.store import backups, mending, salvage, survey
from sisobus.store.backups import Backup
from sisobus.store.connection import Store
from sisobus.store.mending import Plan
from sisobus.store.reader import Reader
from sisobus.store.salvage import Salvaged

_DOUBT = "may have lost its last events with a damaged part of Redis's file"


class Mending(Struct):
    log: str
    problem: str
    mended: bool = False
    """Otherwise the log is as it was, and the rest is what would happen."""
    recovered: Spans = ()
    texts_lost: Spans = ()
    events_lost: Spans = ()
    held: bool = False
    can_give_up: bool = True
    may_unerase: bool = False
    """The backup's texts are taken, and events that came after it are lost, which may have recorded an erasure."""


class Mended(Struct):
    sound: list[str] = []
    damaged: list[Mending] = []
    salvaged: Salvaged | None = None
    last_backup: str | None = None


class _Mender:
    def __init__(self, home: Home, backup: Backup | None, give_up: bool) -> None:
        self.result = Mended()
        self._backup, self._give_up, self._folder = backup, give_up, Path(home.file("redis"))
        self._installation = settings.load(home, {}).installation
        self._teams: list[str] = []

    async def run(
        self, store: Store, stop: Callable[[str, Damaged], None], apply: Callable[[Reader, Plan], Awaitable[None]]
    ) -> None:
        """The system log comes first, since it names the others."""
        for log in (logs := [SYSTEM]):
            reader, doubts = Reader(store, log), salvage.doubts(self._folder, log)
            if damage := await self._first_damage(reader):
                stop(log, damage)
            if not (damage or doubts):
                self.result.sound.append(log)
            elif await self._mend(reader, damage, _DOUBT if doubts else None, apply):
                for mark in doubts:
                    mark.unlink()
            if log == SYSTEM:
                logs += self._teams

    async def _first_damage(self, reader: Reader) -> Damaged | None:
        try:
            async with aclosing(reader.pages(0, max(1, await reader.last_seq()))) as pages:
                async for page in pages:
                    for event, _ in page if reader.team == SYSTEM else ():
                        self._learn(event)
        except Damaged as error:
            return error
        return None

    def _learn(self, event: object) -> None:
        if isinstance(event, InstallationCreated):
            self._installation = event.installation
        elif isinstance(event, TeamRegistered):
            self._teams.append(event.team)
        elif isinstance(event, BackupTaken):
            self.result.last_backup = event.file

    async def _mend(
        self,
        reader: Reader,
        damage: Damaged | None,
        doubt: str | None,
        apply: Callable[[Reader, Plan], Awaitable[None]],
    ) -> bool:
        log, backup = reader.team, self._backup
        if log == SYSTEM and not await survey.last_seq(reader):
            raise Refused("nothing_to_mend", "The store holds no installation. `sisobus restore FILE` puts one there.")
        self._installation = self._installation or (backup.contents.installation if backup else os.urandom(3).hex())
        if backup and backup.contents.installation != self._installation:
            raise Refused("other_installation", f"{backup.path} is a backup of another installation. Use one of this.")
        self.result.damaged.append(
            one := Mending(log, damage.message.partition(" sisobus changed")[0] if damage else "")
        )
        try:
            plan, account, state = await make_plan(reader, self._installation, backup, doubt)
        except Damaged as error:  # It is from a newer sisobus, and as sound as any.
            one.problem, one.can_give_up = error.message, False
            return False
        one.recovered, one.texts_lost, one.events_lost = account.recovered, account.texts_lost, account.events_lost
        one.held = state.restores.hold is not None
        if log == SYSTEM:
            self._teams = state.directory.teams
            self.result.last_backup = state.restores.last_backup.file if state.restores.last_backup else None
        if backup and account.backup:
            ends = backup.contents.logs[log].head.seq
            one.may_unerase = plan.last == 0 or any(last > ends for _, last in account.events_lost)
        if _cost(account):
            if not self._give_up:
                return False
            await self._check_last_backup(reader, account)
        await apply(reader, plan)
        one.mended = True
        return True

    async def _check_last_backup(self, reader: Reader, account: NoteMend) -> None:
        """What is given up cannot be mended later, so forgetting to name a backup must not cost anything."""
        if (path := self.result.last_backup) is None or (self._backup and self._backup.path == path):
            return
        try:
            with backups.opened(path) as backup:
                if backup.contents.installation != self._installation:
                    return
                _, instead, _ = await make_plan(reader, self._installation, backup, None)
        except Refused:
            return
        if _cost(instead) < _cost(account):
            raise Refused(
                "backup_has_more",
                f"The last backup has events of {reader.team} that this would give up, so that log is as it was. "
                f"Run `sisobus mend {shlex.quote(path)}`.",
            )


def _cost(account: NoteMend) -> int:
    return count_of(account.texts_lost) + count_of(account.events_lost)


def mend(bus: Client, path: str | None, give_up: bool, say: Callable[[str], None]) -> Mended:
    check_local(bus, "mend")
    check_operator(bus, "mend")
    with ExitStack() as stack:
        backup = stack.enter_context(backups.opened(path)) if path else None
        mender = _Mender(bus.home, backup, give_up)
        asyncio.run(_in_the_hub(bus, mender) if is_listening(bus.home.hub_socket) else _alone(bus, mender, say))
    return mender.result


async def _in_the_hub(bus: Client, mender: _Mender) -> None:
    embedded = settings.load(bus.home, {}).settings.redis_url == settings.EMBEDDED

    def stop(log: str, damage: Damaged) -> None:
        bus.call(CheckLog(log, damage.seq))
        if embedded and "missing" in damage.message and salvage.examine(Path(bus.home.file("redis"))).reframed:
            raise Refused(
                "salvage_first",
                f"Redis's file has events of {log} that Redis did not load. To get them back, run `sisobus down`, and "
                "then this again.",
            )

    async def apply(reader: Reader, plan: Plan) -> None:
        id = os.urandom(6).hex()
        path = Path(bus.home.file("derived", reader.team, mending.PLAN.format(id)))
        try:
            write_private(str(path), msgspec.msgpack.encode(plan))
            bus.call(AdoptMend(reader.team, id))
        finally:
            path.unlink(missing_ok=True)

    async with beside_the_hub(bus.home) as store:
        await mender.run(store, stop, apply)


async def _alone(bus: Client, mender: _Mender, say: Callable[[str], None]) -> None:
    async with instead_of_the_hub(bus.home, say) as hub:

        async def apply(reader: Reader, plan: Plan) -> None:
            shutil.rmtree(bus.home.file("derived", reader.team), ignore_errors=True)
            await mending.carry_out(reader, hub.holder, plan)

        mender.result.salvaged = await _open(hub, Path(bus.home.file("redis")))
        await mender.run(hub.store, lambda log, damage: None, apply)


async def _open(hub: StandIn, folder: Path) -> Salvaged | None:
    try:
        await hub.open_store()
        if hub.server is None or not salvage.examine(folder).reframed:
            return None
    except Damaged as error:
        if error.code != "aof_damaged":
            raise
    assert hub.server is not None
    await hub.server.stop()
    salvaged = salvage.salvage(folder)
    await hub.open_store()
    return salvaged
