"""How the hosts of an installation find each other: each keeps a card in Redis for as long as it lives.

Whoever can write to Redis can write the logs, so a card is trusted as they are.
"""

import msgspec
from msgspec import Struct
from redis import ResponseError

from sisobus.domain.errors import Refused
from sisobus.domain.hosts.state import Machine
from sisobus.store import lease
from sisobus.store.connection import Store, refusal
from sisobus.store.keys import LEASE

_NAMES = "sisobus:{_system}:hosts"
_CARD = "sisobus:{_system}:host:"
_HUNG = "sisobus:{_system}:hung:"
_READ = """#!lua flags=allow-oom
redis.call('SADD', KEYS[1], ARGV[2])
local cards = {}
for _, name in ipairs(redis.call('SMEMBERS', KEYS[1])) do
  local card = redis.call('GET', ARGV[1] .. name)
  if card then cards[#cards + 1] = card else redis.call('SREM', KEYS[1], name) end
end
return {redis.call('GET', KEYS[2]) or '', cards}
"""


class Card(Struct, frozen=True):
    name: str
    machine: Machine
    may_lead: bool
    at_work: bool
    """It leads, and has opened the logs. One that cannot do that holds the lease now and then too."""
    loopback_url: str
    url: str | None
    certificate: str
    """The one that it serves there. Its peers trust that one and no other."""
    token_hashes: tuple[str, str]
    """Of its operator's token, and of its workers'."""
    tmux_socket: str
    workers: list[str]


async def exchange(store: Store, holder: str, own: Card) -> tuple[str | None, dict[str, Card]]:
    """Show our card. Returns the host that has the lease, which is "" if it has no name, and every card."""
    value = f"{holder}\n{msgspec.json.encode(own).decode()}"
    if not await lease.hold(store, _CARD + own.name, value, lease.folder_in(holder), lease.SHARED_MILLISECONDS):
        raise Refused(
            "host_taken", f"Another machine is running as host {own.name}. Give this one its own SISOBUS_HOST."
        )
    try:
        leader, values = await store.call("EVAL", _READ, 2, _NAMES, LEASE, _CARD, own.name)
    except ResponseError as error:
        raise refusal(error) from error
    cards = [msgspec.json.decode(value.partition(b"\n")[2], type=Card) for value in values]
    return lease.host_in(leader.decode()) if leader else None, {card.name: card for card in cards}


async def withdraw(store: Store, holder: str) -> None:
    await lease.release(store, holder, _CARD + lease.host_in(holder))


async def report_hung(store: Store, worker: str) -> None:
    await store.call("SET", _HUNG + worker, 1, "PX", 60_000)


async def hung(store: Store, workers: list[str]) -> list[str]:
    return [name for name in workers if await store.call("EXISTS", _HUNG + name)]
