"""The checked, atomic append."""

from collections import defaultdict
from importlib.resources import files
from itertools import chain

from redis import ResponseError

from sisobus.domain.errors import NotNow
from sisobus.domain.event import Event
from sisobus.domain.ids import id_of
from sisobus.domain.messages.events import Mail, Settled
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import SYSTEM
from sisobus.domain.state import Head, State
from sisobus.store import lease
from sisobus.store.codec import Fields
from sisobus.store.connection import Store, refusal
from sisobus.store.keys import LEASE, PROBE, inbox_key, log_key

_SCRIPT = files(__package__).joinpath("append.lua").read_bytes()
_NOWHERE = Head()
_CONFIRM = """#!lua flags=allow-oom
local entry = redis.call('XRANGE', KEYS[1], ARGV[1], ARGV[1])[1]
redis.call('SET', KEYS[2], 1, 'PX', 1000)
return entry and string.find(entry[2][2], ARGV[2], 1, true)
"""


class OutOfStep(NotNow):
    """Redis does not hold what the writer believed. Nothing was written."""


async def append(
    store: Store, holder: str, head: Head, events: list[Event], entries: list[Fields], after: State
) -> None:
    """Store events that follow `head` and lead to the state `after`. Returns once they are on disk."""
    added: defaultdict[str, list[int | str]] = defaultdict(list)
    removed: defaultdict[str, list[int]] = defaultdict(list)
    for event in events:
        if isinstance(event, Mail):
            for name in event.recipients or (event.to,):
                added[name] += (event.seq, id_of(event))
        elif isinstance(event, Settled):
            removed[event.agent] += event.messages
    keys = [LEASE, log_key(after.team)]
    words: list[bytes | str | int] = [holder, lease.milliseconds(holder), head.seq, head.commit, len(entries)]
    words += chain.from_iterable(entries)
    for name in added.keys() | removed.keys():
        adds, removes = len(added[name]) // 2, len(removed[name])
        keys.append(inbox_key(after.team, name))
        words += (len(unread(after, name)) - adds + removes, adds, removes, *added[name], *removed[name])
    try:
        verdict = await store.call("EVAL", _SCRIPT, len(keys), *keys, *words, replicated=True)
    except ResponseError as error:
        raise refusal(error) from error
    if verdict == b"lease":
        raise lease.taken_over() if lease.host_in(holder) else lease.held_elsewhere()
    if verdict != b"ok":
        raise OutOfStep(
            "out_of_step",
            f"The {verdict.decode()} of team {after.team} changed behind the hub's back. Try again.",
        )


async def confirm(store: Store, state: State) -> None:
    """Return once the replicas, if there are to be any, have all that was loaded. A retry may find its key there."""
    if store.replicas and state.seq:
        found = await wait_for_replicas(store, log_key(state.team), state.head)
        if not found:
            raise OutOfStep("out_of_step", f"Redis failed over while team {state.team} was loading. Try again.")


async def wait_for_replicas(store: Store, key: str = log_key(SYSTEM), head: Head = _NOWHERE) -> bool:
    """Until they have all that the primary has now. Says whether that includes this head."""
    if not store.replicas:
        return True
    try:
        return bool(
            await store.call("EVAL", _CONFIRM, 2, key, PROBE, head.seq, f'"commit":"{head.commit}"', replicated=True)
        )
    except ResponseError as error:
        raise refusal(error) from error
