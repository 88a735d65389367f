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
from sisobus.domain.names import SYSTEM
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
    if [head and head.seq for head in bus.call(TakeCut()).heads.values()] != [1]:
        raise Refused(
            "store_not_empty",
            f"A hub is running in {bus.home.path}, with logs of its own. {_INSTEAD} If these logs are older than the "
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
        if await _is_done(store, backup, seen, {log: state.seq for log, state in states.items()}):
            return []
        for log, last in seen.items():
            if seen != {SYSTEM: 1}:  # That is an installation in which nothing has happened.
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


async def _is_done(store: Store, backup: Backup, seen: dict[str, int], lengths: dict[str, int]) -> bool:
    """Whether an earlier run was interrupted only after it had put the logs in place."""
    if seen != {log: length for log, length in lengths.items() if length}:
        return False
    [(last, _)] = await Reader(store, SYSTEM).get([seen[SYSTEM]])
    return isinstance(last, LogRestored) and last.backup == backup.contents.id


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
