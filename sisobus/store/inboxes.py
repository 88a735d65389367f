"""Making the inbox streams agree with the state. An append keeps them so; this mends them."""

from redis import ResponseError

from sisobus.domain.errors import NotNow
from sisobus.domain.ids import id_of
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import OPERATOR
from sisobus.domain.state import State
from sisobus.store.connection import Store
from sisobus.store.keys import inbox_key
from sisobus.store.listing import keys_like

CHUNK = 2000
"""Entries to a script, so that other teams' appends get their turn in between."""

_ADD = "for i = 1, #ARGV, 2 do redis.call('XADD', KEYS[1], ARGV[i], 'id', ARGV[i + 1]) end"
_LOOKS_RIGHT = """
local kind = redis.call('TYPE', KEYS[1]).ok
if kind ~= 'stream' then return kind == 'none' and ARGV[1] == '0' end
local info = redis.call('XINFO', 'STREAM', KEYS[1])
for i = 1, #info, 2 do
  if info[i] == 'length' and info[i + 1] ~= tonumber(ARGV[1]) then return false end
  if info[i] == 'last-generated-id' and tonumber(string.match(info[i + 1], '^%d+')) > tonumber(ARGV[2]) then
    return false
  end
end
return true
"""
_HOLDS = """
local ids = {}
for i, entry in ipairs(redis.call('XRANGE', KEYS[1], ARGV[1], ARGV[2])) do ids[i] = entry[2][2] end
return table.concat(ids, ' ') == ARGV[3]
"""


async def mend(store: Store, state: State, thorough: bool = False) -> None:
    """Rebuild each stream that has the wrong length or, if `thorough`, any wrong entry.

    A stream that is right is left alone, since replacing it would drop its readers' consumer groups.
    """
    names = {*state.inboxes, *state.agents, OPERATOR}
    if thorough:
        names |= {key.rpartition(":inbox:")[2] for key in await keys_like(store, inbox_key(state.team, "*"))}
    for name in names:
        key, mail = inbox_key(state.team, name), unread(state, name)
        right = await store.call("EVAL", _LOOKS_RIGHT, 1, key, len(mail), state.seq)
        if right and not thorough:
            continue
        events = list(mail.values())
        chunks = [events[start : start + CHUNK] for start in range(0, len(events), CHUNK)]
        for chunk in chunks:
            right = right and await store.call(
                "EVAL", _HOLDS, 1, key, chunk[0].seq, chunk[-1].seq, " ".join(map(id_of, chunk))
            )
        if not right:
            try:
                await store.call("UNLINK", key)
                for chunk in chunks:
                    await store.call("EVAL", _ADD, 1, key, *[word for m in chunk for word in (m.seq, id_of(m))])
            except ResponseError as error:
                raise NotNow("store_refused", f"Redis refused a write: {error}. Run `sisobus doctor`.") from error
