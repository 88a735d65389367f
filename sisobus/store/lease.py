"""One hub writes to an installation at a time."""

import socket
from contextlib import suppress

from redis import ResponseError

from sisobus.config.home import Home
from sisobus.domain.errors import NotNow
from sisobus.store.connection import Store, refusal
from sisobus.store.keys import LEASE

MILLISECONDS = 15_000
SHARED_MILLISECONDS = 5000
"""Where a standby waits. Shorter deposes a hub that is only busy; longer leaves the teams without one."""

_TAKE = """#!lua flags=allow-oom
local holder = redis.call('GET', KEYS[1])
if holder and string.sub(holder, 1, #ARGV[2]) ~= ARGV[2] then return 0 end
if holder == ARGV[1] then return redis.call('PEXPIRE', KEYS[1], ARGV[3]) end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[3])
return 1
"""
_RELEASE = "if string.sub(redis.call('GET', KEYS[1]) or '', 1, #ARGV[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"


def holder_for(home: Home, nonce: str, host: str = "") -> str:
    return f"{host}/{socket.gethostname()}/{home.fingerprint()}/{nonce}"


def milliseconds(holder: str) -> int:
    return MILLISECONDS if holder.startswith("/") else SHARED_MILLISECONDS


def host_in(holder: str) -> str:
    return holder.partition("/")[0]


def taken_over() -> NotNow:
    return NotNow("no_leader", "Another hub is taking over. Try again.")


def held_elsewhere() -> NotNow:
    return NotNow(
        "lease_held",
        "Another hub is using this Redis. Stop that one, give this installation its own server or database, or "
        f"give each machine a SISOBUS_HOST. The lease of a dead hub ends after {MILLISECONDS // 1000} s.",
    )


async def hold(store: Store, key: str, value: str, folder: str, lifetime: int) -> bool:
    """Set a key that expires, unless another data folder has it. An earlier hub of ours is dead: we have its lock."""
    try:
        return bool(await store.call("EVAL", _TAKE, 1, key, value, folder, lifetime))
    except ResponseError as error:
        raise refusal(error) from error


def folder_in(holder: str) -> str:
    return holder[: holder.rindex("/") + 1]


async def take(store: Store, holder: str) -> None:
    """Take or renew it."""
    if not await hold(store, LEASE, holder, folder_in(holder), milliseconds(holder)):
        raise held_elsewhere()


async def release(store: Store, holder: str, key: str = LEASE) -> None:
    with suppress(ResponseError):  # It has become a replica, and the key runs out by itself.
        await store.call("EVAL", _RELEASE, 1, key, holder)
