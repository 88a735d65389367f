"""An export's reads, each of one small batch, and an import's way in, which takes out secrets."""

import asyncio
import os
from collections import Counter
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from sisobus.config.team_env import known_secrets
from sisobus.domain.catalogue import EVENT_TYPES
from sisobus.domain.companion import commands
from sisobus.domain.companion.commands import Item
from sisobus.domain.companion.events import origin_mark
from sisobus.domain.errors import Refused
from sisobus.domain.history.commands import Page
from sisobus.domain.history.queries import entry_from
from sisobus.domain.intents.commands import WORDS_BYTES, Intent
from sisobus.domain.limits import text_too_large
from sisobus.domain.state import Head
from sisobus.domain.teams import digest
from sisobus.hub.filters import matching
from sisobus.hub.handlers.base import Call, handles
from sisobus.hub.handlers.intents import viewed

_FAMILIES = ("team.", "intent.", "task.", "job.opened", "brief.", "handoff.", "paper.", "plane.", "history.")
_CONVERSATIONS = ("spawn.succeeded", "agent.conversation_seen")
_SHOWN = [
    name for name, kind in EVENT_TYPES.items() if kind in digest.LINES or name.startswith(_FAMILIES + _CONVERSATIONS)
]
_THIS_HUB = os.urandom(8).hex()
_WORDED = ("facts", "uncovered", "reason", "to", "session")


@handles(commands.ReadChronicle)
async def read_chronicle(query: commands.ReadChronicle, call: Call) -> Page:
    reader = call.writer.reader
    if query.catch_up:
        await call.caught_up()
    if not await reader.holds(Head(query.since, query.commit)):
        raise Refused("history_changed", "The log was restored or replaced. Export it anew.")
    head = (await call.read())[0].head
    seqs, upto = matching([_SHOWN], query.since, head.seq, call.writer.projection.index)
    records = await reader.get(seqs)
    commit = head.commit if upto == head.seq else records[-1][0].commit
    return Page([entry_from(*record) for record in records], upto, commit, upto < head.seq)


@handles(commands.ReadIntents)
async def read_intents(query: commands.ReadIntents, call: Call) -> list[Intent]:
    last = (await call.read())[0].seq
    return await viewed(sorted({seq for seq in query.seqs if 1 <= seq <= last}), call.writer, whole=True)


@handles(commands.ShowUpkeep)
async def show_upkeep(query: commands.ShowUpkeep, call: Call) -> commands.Upkeep:
    await call.read()
    mirror = call.host.mirrors.of(call.writer.team, "export")
    trouble = mirror.trouble.message if mirror.trouble else None
    return commands.Upkeep(mirror.is_current, trouble, f"{_THIS_HUB}-{call.writer.loads}-{call.writer.reader.edition}")


def _without_secrets(item: Item, known: list[str]) -> Item:
    from sisobus.transcripts.redaction import redact, redact_json  # Compiling its patterns would slow every start.

    if len(item.text.encode()) > WORDS_BYTES:
        raise text_too_large(WORDS_BYTES)
    text, counts = redact(item.text, known)
    worded = msgspec.json.decode(msgspec.json.encode({name: getattr(item, name) for name in _WORDED}))
    clean = cast(dict[str, Any], redact_json(worded, Counter(), known))
    return replace(item, text=text, redacted=item.redacted + counts.total(), **clean)


@handles(commands.ImportItems)
async def import_items(command: commands.ImportItems, call: Call) -> commands.Added:
    await call.read()
    find, known = call.writer.projection.index.find, known_secrets(call.bus.home, call.writer.team)
    seen = {item.origin for item in command.items if find(origin_mark(item.origin))}

    def clean() -> list[Item]:
        # Blank text is refused, so what is passed over here cannot be stored with its secrets.
        return [
            Item(one.kind, one.origin, one.at, "") if one.origin in seen else _without_secrets(one, known)
            for one in command.items
        ]

    return await call.result_of(replace(command, items=await asyncio.to_thread(clean)))
