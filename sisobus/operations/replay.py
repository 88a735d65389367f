"""Refolding a log from its first event, in the caller's process so that the hub goes on serving."""

import asyncio
import gc
import tempfile
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from sisobus.client.sync import Client
from sisobus.config import settings
from sisobus.domain.errors import Damaged, NotNow, Refused
from sisobus.domain.history.commands import AdoptReplay, Checkpoint, TakeCheckpoint
from sisobus.domain.restores.commands import CheckLog
from sisobus.domain.rules import digest
from sisobus.store.connection import Store
from sisobus.store.projection import Projection
from sisobus.store.reader import Reader


class Replayed(Struct, frozen=True):
    events: int
    digest: str
    matched: bool
    """Whether the hub's own state at that event had the same digest."""


def replay(bus: Client, progress: Callable[[int, int], None] = lambda seq, total: None) -> Replayed:
    checkpoint = bus.call(TakeCheckpoint())
    if bus.url:
        raise Refused("not_local", "Replay needs the hub's data folder. Set SISOBUS_HOME instead of SISOBUS_URL.")
    chosen = settings.load(bus.home, {}).settings
    store = Store(chosen.store_url(bus.home), chosen.archive_folder(bus.home))
    derived = Path(bus.home.file("derived", checkpoint.team))
    derived.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="replay-", dir=derived) as folder:
        gc.disable()  # The fold makes no cycles, and collecting for them would take a fifth of its time.
        try:
            refolded = asyncio.run(_refold(store, checkpoint, Path(folder), progress))
        except Damaged as error:
            bus.call(CheckLog(checkpoint.team, error.seq))
            raise
        finally:
            gc.enable()
        matched = refolded == checkpoint.digest
        bus.call(AdoptReplay(Path(folder).name, matched, team=checkpoint.team))
    return Replayed(checkpoint.seq, refolded, matched)


async def _refold(store: Store, checkpoint: Checkpoint, folder: Path, progress: Callable[[int, int], None]) -> str:
    projection = Projection(Reader(store, checkpoint.team), folder)
    try:
        await projection.load(checkpoint.seq, lambda seq: progress(seq, checkpoint.seq))
        if projection.state.commit != checkpoint.commit:
            raise NotNow("history_changed", "The log is not the one that the hub had loaded. Restart the hub.")
        await projection.save(projection.take_snapshot())
    finally:
        projection.index.close()
        await store.close()
    return digest(projection.state)
