"""Having Redis write its append-only file anew, without what was trimmed or replaced."""

import asyncio

from redis import ResponseError

from sisobus.domain.errors import NotNow
from sisobus.store.connection import Store

POLL_SECONDS = 0.02


async def facts_of(store: Store) -> dict[str, str]:
    """What INFO tells, which on a managed server may be nothing."""
    try:
        lines = (await store.call("INFO")).decode().splitlines()
    except ResponseError:
        return {}
    return {name: value for name, _, value in (line.partition(":") for line in lines)}


async def is_bloated(store: Store) -> bool:
    """A rewrite costs as much as Redis holds, so it waits until it can save as much."""
    facts = await facts_of(store)
    return int(facts.get("aof_current_size", 0)) > 2 * int(facts.get("used_memory", 0))


async def _at_rest(store: Store) -> dict[str, str]:
    while True:
        facts = await facts_of(store)
        if "1" not in (facts.get("aof_rewrite_in_progress"), facts.get("aof_rewrite_scheduled")):
            return facts
        await asyncio.sleep(POLL_SECONDS)


async def rewrite(store: Store) -> bool:
    """Returns once a rewrite that began after this call has ended. False if the server does not allow that."""
    while True:
        before = await _at_rest(store)  # One that is under way began with the old entries.
        if "aof_rewrite_in_progress" not in before:
            return False
        try:
            await store.call("BGREWRITEAOF")
        except ResponseError as error:
            if "in progress" in str(error):
                continue
            if "Can't execute" not in str(error):
                return False
            break
        after = await _at_rest(store)
        if after.get("run_id") != before.get("run_id"):
            continue  # It was restarted, or has failed over.
        if after.get("aof_last_bgrewrite_status") == "ok":
            return True
        break
    raise NotNow(
        "rewrite_failed",
        "Redis could not rewrite its append-only file. Its own log says why; most often the disk is full.",
    )
