"""Whether a server keeps what it acknowledges."""

from msgspec import Struct
from redis import ResponseError

from sisobus.domain.errors import Refused
from sisobus.store.connection import Store, without_password

REQUIRED = {
    "appendonly": "yes",
    "appendfsync": "always",
    "no-appendfsync-on-rewrite": "no",
    "maxmemory-policy": "noeviction",
    # With `yes`, a torn append stays open in the file and later swallows acknowledged ones.
    "aof-load-truncated": "no",
}


class Durability(Struct):
    wrong: list[str]
    hidden: list[str]
    """Settings that the server does not reveal, as managed services often do not."""
    run: str
    """The server's id for this run of it."""


async def examine(store: Store) -> Durability:
    try:
        lines = (await store.call("INFO")).decode().splitlines()
    except ResponseError as error:
        if "DB index" in str(error):
            raise Refused("invalid_setting", "Redis has no such database. Correct SISOBUS_REDIS_URL.") from error
        lines = []
    info = {name: value for name, _, value in (line.partition(":") for line in lines)}
    if "sentinel_masters" in info:
        raise Refused("invalid_setting", "That is a Sentinel. Write SISOBUS_REDIS_URL as redis+sentinel://HOSTS/NAME.")
    if int(info.get("redis_version", "7").partition(".")[0]) < 7:
        raise Refused("redis_too_old", f"Redis {info['redis_version']} is too old. Use 7 or later, or Valkey.")
    found = {
        "appendonly": {"0": "no", "1": "yes"}.get(info.get("aof_enabled", "")),
        "maxmemory-policy": info.get("maxmemory_policy"),
    }
    try:
        reply = [word.decode() for word in await store.call("CONFIG", "GET", *REQUIRED)]
        found.update(zip(reply[::2], reply[1::2], strict=True))
    except ResponseError:
        pass  # CONFIG is renamed or forbidden; INFO has told what it can.
    return Durability(
        wrong=[
            f"{name} is {found[name]} and must be {value}"
            for name, value in REQUIRED.items()
            if found.get(name) not in (None, value)
        ],
        hidden=[name for name in REQUIRED if found.get(name) is None],
        run=info.get("run_id", ""),
    )


def unsafe(store: Store, durability: Durability) -> Refused:
    return Refused(
        "unsafe_redis",
        f"Redis at {without_password(store.url)} can lose acknowledged writes: {'; '.join(durability.wrong)}. "
        "Change that on the server, or accept the risk with SISOBUS_UNSAFE_REDIS=1.",
    )
