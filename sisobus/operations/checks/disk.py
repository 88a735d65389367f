import asyncio
from collections.abc import Iterator
from pathlib import Path

from sisobus.client.sync import Client
from sisobus.config.home import Home
from sisobus.domain.teams.state import Manifest
from sisobus.operations.checks import Check, is_first_team
from sisobus.operations.offline import beside_the_hub
from sisobus.store import rewriting, room

NEARLY = 0.9


def check(bus: Client, manifest: Manifest) -> Iterator[Check]:
    if not is_first_team(bus):
        return
    folder = Path(bus.home.file("redis"))
    if any(process.role == "redis" for process in bus.info().processes) and not room.reserve(folder):
        yield Check("writes", "fail", str(room.disk_full(folder)))
    if copies := sorted(folder.glob("damaged-*")):
        yield Check("salvage", "warn", f"{copies[0]} has Redis's files from before a mend. Remove it if all is well.")
    used, most = asyncio.run(_memory(bus.home))
    if most and used > NEARLY * most:
        facts = f"Redis uses {used >> 20} of its {most >> 20} MiB, and takes no writes beyond that."
        yield Check("memory", "warn", f"{facts} Raise its `maxmemory`, or run `sisobus archive`.")


async def _memory(home: Home) -> tuple[int, int]:
    async with beside_the_hub(home) as store:
        info = await rewriting.facts_of(store)
    return int(info.get("used_memory", 0)), int(info.get("maxmemory", 0))
