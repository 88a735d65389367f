"""One hub writes to an installation at a time."""

import socket

from redis import ResponseError

from sisobus.config.home import Home
from sisobus.domain.errors import NotNow
from sisobus.store.connection import Store
from sisobus.store.keys import LEASE

MILLISECONDS = 15_000
RENEW_SECONDS = 5

_TAKE = """
local holder = redis.call('GET', KEYS[1])
if holder and string.sub(holder, 1, #ARGV[2]) ~= ARGV[2] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[3])
return 1
"""
_RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"


def holder_for(home: Home, nonce: str) -> str:
    return f"{socket.gethostname()}/{home.fingerprint()}/{nonce}"


def held_elsewhere() -> NotNow:
    return NotNow(
        "lease_held",
        "Another hub is using this Redis. Stop that one, or give this installation its own server or "
        f"database. The lease of a dead hub ends after {MILLISECONDS // 1000} s.",
    )


async def take(store: Store, holder: str) -> None:
    """Take or renew it. An earlier hub of the same data folder is dead, or we would not hold its file lock."""
    try:
        taken = await store.call("EVAL", _TAKE, 1, LEASE, holder, holder.rpartition("/")[0], MILLISECONDS)
    except ResponseError as error:
        raise NotNow("store_refused", f"Redis refused a write: {error}. Run `sisobus doctor`.") from error
    if not taken:
        raise held_elsewhere()


async def release(store: Store, holder: str) -> None:
    await store.call("EVAL", _RELEASE, 1, LEASE, holder)
