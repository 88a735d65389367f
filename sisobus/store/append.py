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
from sisobus.domain.state import Head, State
from sisobus.store import lease
from sisobus.store.codec import Fields
from sisobus.store.connection import Store
from sisobus.store.keys import LEASE, inbox_key, log_key

_SCRIPT = files(__package__).joinpath("append.lua").read_bytes()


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
    words: list[bytes | str | int] = [holder, lease.MILLISECONDS, head.seq, head.commit, len(entries)]
    words += chain.from_iterable(entries)
    for name in added.keys() | removed.keys():
        adds, removes = len(added[name]) // 2, len(removed[name])
        keys.append(inbox_key(after.team, name))
        words += (len(unread(after, name)) - adds + removes, adds, removes, *added[name], *removed[name])
    try:
        verdict = await store.call("EVAL", _SCRIPT, len(keys), *keys, *words)
    except ResponseError as error:
        raise NotNow("store_refused", f"Redis refused the write: {error}. Run `sisobus doctor`.") from error
    if verdict == b"lease":
        raise lease.held_elsewhere()
    if verdict != b"ok":
        raise OutOfStep(
            "out_of_step",
            f"The {verdict.decode()} of team {after.team} changed behind the hub's back. Try again.",
        )


async def confirm(store: Store, holder: str, state: State) -> None:
    """Return once the replicas, if there are to be any, have all that was loaded. A retry may find its key there."""
