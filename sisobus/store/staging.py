"""Building whole logs beside the real ones, and putting them all in place in one step."""

from collections.abc import Iterable, Mapping
from itertools import chain

from redis import ResponseError

from sisobus.domain.errors import NotNow
from sisobus.store import lease
from sisobus.store.codec import Fields
from sisobus.store.connection import Store
from sisobus.store.keys import inbox_key, log_key
from sisobus.store.listing import keys_like

EXPIRY_SECONDS = 6 * 3600
"""Of what a restore that died has left, if it is not run again."""

_PUT = """
for i = 3, #ARGV, 3 do
  local id = string.format('%d-0', ARGV[1] + i / 3)
  redis.call('XADD', KEYS[1], id, 'event', ARGV[i], 'body', ARGV[i + 1], 'crc', ARGV[i + 2])
end
redis.call('EXPIRE', KEYS[1], ARGV[2])
"""
# KEYS: each log and its staged copy. ARGV: for each, the last seq that was seen in the log, and the copy's length.
_SWAP = """
for i = 1, #KEYS, 2 do
  local last = redis.call('XREVRANGE', KEYS[i], '+', '-', 'COUNT', 1)[1]
  if (last and last[1] or '0-0') ~= ARGV[i] .. '-0' then return 0 end
  if redis.call('XLEN', KEYS[i + 1]) ~= tonumber(ARGV[i + 1]) then return 0 end
end
for i = 1, #KEYS, 2 do
  if ARGV[i + 1] ~= '0' then
    redis.call('PERSIST', KEYS[i + 1])
    redis.call('RENAME', KEYS[i + 1], KEYS[i])
  end
end
return 1
"""


def _staged_key(team: str) -> str:
    return f"sisobus:{{{team}}}:restoring"


async def clear(store: Store) -> None:
    for key in await keys_like(store, _staged_key("*")):
        await store.call("UNLINK", key)


async def stage(store: Store, holder: str, log: str, pages: Iterable[list[Fields]]) -> int:
    """Gives the number of entries."""
    count = 0
    for page in pages:
        await lease.take(store, holder)
        try:
            await store.call("EVAL", _PUT, 1, _staged_key(log), count, EXPIRY_SECONDS, *chain.from_iterable(page))
        except ResponseError as error:
            raise NotNow(
                "store_refused", f"Redis refused the log of {log}: {error} Nothing is restored. Give it room for all."
            ) from error
        count += len(page)
    return count


async def swap(store: Store, holder: str, seen: Mapping[str, int], staged: Mapping[str, int]) -> None:
    """One script is one block of the append-only file, so a crash leaves all of the logs or none."""
    await lease.take(store, holder)
    for key in await keys_like(store, inbox_key("*", "*")):
        await store.call("UNLINK", key)
    keys = [key for log in staged for key in (log_key(log), _staged_key(log))]
    counts = [count for log in staged for count in (seen.get(log, 0), staged[log])]
    if not await store.call("EVAL", _SWAP, len(keys), *keys, *counts):
        raise NotNow("out_of_step", "Something else wrote to Redis meanwhile, so nothing is restored. Stop it first.")
