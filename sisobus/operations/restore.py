"""Putting a backup into a store that holds nothing newer."""

import asyncio
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from msgspec import Struct
from redis import ResponseError

from sisobus.client.sync import Client
from sisobus.client.transport import is_listening
from sisobus.config import settings
from sisobus.config.home import Home
from sisobus.domain.errors import NotNow, Refused
from sisobus.domain.names import BUS, SYSTEM, WORKER
from sisobus.domain.restores.commands import NoteRestore, TakeCut
from sisobus.domain.restores.events import LogRestored
from sisobus.domain.restores.queries import suspended_names
from sisobus.domain.state import State
from sisobus.operations import lifecycle
from sisobus.operations.backup import Progress, Summary, summary, verify
from sisobus.operations.offline import check_local, check_operator, instead_of_the_hub
from sisobus.operations.release import Survivor, survivors
from sisobus.store import backups, codec, staging
from sisobus.store.backups import Backup
from sisobus.store.connection import Store
from sisobus.store.keys import log_key
from sisobus.store.listing import keys_like
from sisobus.store.notes import note
from sisobus.store.reader import Reader

_MOST_NOTES = 10_000
"""Events that a restore or a start could have written by itself."""
_INSTEAD = (
    "To repair damage, run `sisobus mend FILE`. To go back to the backup all the same, restore it into an empty "
    "SISOBUS_HOME or Redis database."
)


class Restored(Struct, frozen=True):
    backup: Summary
    held: list[str]
    """The teams that wait for `release`."""
    suspended: list[str]
    """The service tokens that wait for `release --token`."""
    kept_files: list[str]
    """Those that the data folder had already, and that were left as they were."""
    still_running: list[Survivor]


def restore(bus: Client, path: str, say: Callable[[str], None], progress: Progress) -> Restored:
    check_local(bus, "restore")
    check_operator(bus, "restore")
    with backups.opened(path) as backup:
        states = verify(backup, lambda count, whole: progress(count, 2 * whole))
        if is_listening(bus.home.hub_socket):
            _stop_if_empty(bus)
        kept = asyncio.run(put_in_place(bus.home, backup, states, say, progress))
        contents = backup.contents
    teams = [log for log in contents.logs if log != SYSTEM]
    running = survivors(bus.home, contents.installation, teams)
    bus.close()
    bus.info()
    return Restored(summary(path, contents), teams, suspended_names(states[SYSTEM]), kept, running)


def _stop_if_empty(bus: Client) -> None:
    """Any command starts a hub, so a new machine often has one by now."""
    if bus.call(TakeCut()).heads.keys() != {SYSTEM}:
        raise Refused(
            "store_not_empty",
            f"A hub is running in {bus.home.path}, with teams of its own. {_INSTEAD} If these logs are older than the "
            "backup, or it is to go onto another Redis, run `sisobus down` first.",
        )
    lifecycle.down(bus)


async def put_in_place(
    home: Home, backup: Backup, states: dict[str, State], say: Callable[[str], None], progress: Progress
) -> list[str]:
    contents, staged = backup.contents, {}
    at, commit = datetime.now(UTC), contents.installation + os.urandom(4).hex()
    restored = NoteRestore(contents.id, contents.taken)
    notes = {log: codec.encode(note(restored, state, at, commit)) for log, state in states.items() if state.seq}

    def pages(log: str) -> Iterator[list[codec.Fields]]:
        for page in chain(backup.entries(log), [notes[log]] if log in notes else []):
            yield page
            progress(len(page), 2 * contents.events)

    async with instead_of_the_hub(home, say) as hub:
        await hub.open_store()
        store = hub.store
        seen = {key.split("{")[1].split("}")[0]: 0 for key in await keys_like(store, log_key("*"))}
        seen = {log: await Reader(store, log).last_seq() for log in seen}
        if await _is_done(store, backup, seen):
            return []
        if not await _is_unused(store, seen):
            for log, last in seen.items():
                await _check_older(Reader(store, log), last, backup)
        try:
            await staging.clear(store)
            for log in contents.logs:
                staged[log] = await staging.stage(store, hub.holder, log, pages(log))
            # From here on a hub refuses a store without this installation, so none starts on half a restore.
            hub.remembered.installation = contents.installation
            settings.remember(home, hub.remembered)
            kept = _unpack(home, backup)
            for rebuilt in ("derived", "pages"):
                shutil.rmtree(home.file(rebuilt), ignore_errors=True)
            await staging.swap(store, hub.holder, seen, staged)
        finally:
            with suppress(NotNow, ResponseError):
                await staging.clear(store)
    return kept


async def _is_done(store: Store, backup: Backup, seen: dict[str, int]) -> bool:
    """Whether an earlier run put the logs in place, and nobody has done anything with them since."""
    for log, stored in backup.contents.logs.items():
        if not (head := stored.head.seq):
            continue
        if not head < seen.get(log, 0) <= head + _MOST_NOTES:
            return False
        [first, *rest] = [event for event, _ in await Reader(store, log).get(range(head + 1, seen[log] + 1))]
        if not (isinstance(first, LogRestored) and first.backup == backup.contents.id):
            return False
        if any(event.commit != first.commit and event.actor not in (BUS, WORKER) for event in rest):
            return False
    return True


async def _is_unused(store: Store, seen: dict[str, int]) -> bool:
    """It has only what a hub writes by being started."""
    if seen.keys() != {SYSTEM} or seen[SYSTEM] > _MOST_NOTES:
        return False
    return all(event.actor == BUS for event, _ in await Reader(store, SYSTEM).get(range(1, seen[SYSTEM] + 1)))


async def _check_older(reader: Reader, last: int, backup: Backup) -> None:
    stored = backup.contents.logs.get(log := reader.team)
    [(newest, _)] = await reader.get([last])
    if not newest.commit.startswith(backup.contents.installation):
        code, found = "store_not_empty", "the logs of another installation"
    elif stored is None or last > stored.head.seq:
        code, found = (
            "newer_log",
            f"{last - (stored.head.seq if stored else 0):,} events of {log} that the backup lacks",
        )
    elif any(one.seq == last and one.commit != newest.commit for page in backup.records(log) for one, _ in page):
        code, found = "diverged_log", f"another history of {log} than the backup"
    else:
        return
    raise Refused(code, f"The store holds {found}, and a restore never overwrites those. {_INSTEAD}")


def _unpack(home: Home, backup: Backup) -> list[str]:
    kept = []
    for name in backup.contents.files:
        path = Path(home.file(name))
        if not path.exists() or not path.stat().st_size:
            for folder in reversed(Path(name).parents):
                Path(home.path, folder).mkdir(mode=0o700, exist_ok=True)
            with backups.replacing(path) as file:
                file.writelines(backup.pieces(name))
        elif not backup.has_the_same(name, path):
            kept.append(name)
    for team in backup.contents.logs.keys() - {SYSTEM}:
        (env := Path(home.team_env(team))).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        env.touch(mode=0o600)
    return kept
