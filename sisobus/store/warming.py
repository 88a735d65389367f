"""Keeping a standby's snapshots near the ends of the logs, so that a takeover has little to fold."""

from pathlib import Path

from sisobus.domain.names import SYSTEM
from sisobus.store.append import wait_for_replicas
from sisobus.store.connection import Store
from sisobus.store.projection import SAVE_EVERY, Projection
from sisobus.store.reader import Reader


async def catch_up(store: Store, derived: Path) -> None:
    logs = [SYSTEM]
    for log in logs:
        projection = Projection(Reader(store, log), derived / log)
        try:
            upto = await projection.reader.last_seq()
            # A log that has gone back is left for the takeover, which tells the operator.
            if log == SYSTEM or (
                upto - projection.index.head.seq >= SAVE_EVERY and await projection.reader.holds(projection.index.head)
            ):
                await wait_for_replicas(store)
                await projection.load(upto)
                logs += projection.state.directory.teams
                if projection.index.pending_events >= SAVE_EVERY or log != SYSTEM:
                    await projection.save(projection.take_snapshot())
        finally:
            projection.index.close()
