"""The ledger. Every way into it leads through here, so that no secret is stored whichever client is used."""

import asyncio
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from sisobus.config.team_env import known_secrets
from sisobus.domain.command import READERS
from sisobus.domain.event import type_of
from sisobus.domain.ids import id_of, seq_of
from sisobus.domain.imports.commands import History, ListHistory
from sisobus.domain.imports.events import HistoryImported
from sisobus.domain.intents import commands, coverage, ledger
from sisobus.domain.intents.citing import intent_named
from sisobus.domain.intents.commands import WORDS_BYTES, Intent
from sisobus.domain.intents.events import IntentRecorded, Words, intent_mark, said_mark
from sisobus.domain.limits import body_of, text_too_large
from sisobus.domain.messages.commands import Send, Stored
from sisobus.domain.names import OPERATOR, first_line
from sisobus.domain.registry import RESULTS
from sisobus.hub.bus import THE_TOP_ZERO
from sisobus.hub.handlers.base import Call, handles
from sisobus.hub.writer import Writer

FOR_AN_AGENT = 20
PAGE = 200


async def _redacted(texts: list[str], call: Call) -> list[tuple[str, int]]:
    def work() -> list[tuple[str, int]]:
        from sisobus.transcripts.redaction import redact  # Compiling its patterns would slow every start.

        known = known_secrets(call.bus.home, call.writer.team, strict=False)
        return [(clean, counts.total()) for clean, counts in (redact(text, known) for text in texts)]

    if any(len(text.encode()) > WORDS_BYTES for text in texts):
        raise text_too_large(WORDS_BYTES)
    return await asyncio.to_thread(work) if texts else []


async def in_person(command: Send, call: Call) -> commands.Say:
    body_of(command.text)
    [(text, count)] = await _redacted([command.text], call)
    return commands.Say(text, count, replace(command, text=text, in_person=False), key=command.key)


@handles(commands.AddIntent)
async def add(command: commands.AddIntent, call: Call) -> object:
    [(text, count)] = await _redacted([command.text], call)
    if (await call.read())[1].caller.name != OPERATOR:
        await call.caught_up()
        if known := await call.ask(partial(ledger.already_heard, text)):
            return known
    return await call.result_of(commands.Say(text, count, key=command.key))


@handles(commands.HearPrompt)
async def hear(command: commands.HearPrompt, call: Call) -> object:
    [(text, _)] = await _redacted([command.text], call)
    [heard] = (await call.write(replace(command, text=text))).events
    return commands.Heard(id_of(heard), first_line(text, 40))


@handles(commands.CaptureIntents)
async def capture(command: commands.CaptureIntents, call: Call) -> object:
    await call.writer.settled()
    new = [one for one in command.said if not call.writer.projection.index.find(said_mark(one.identity))]
    if not new and not call.writer.first_use((await call.read())[1].caller.name, command.key or ""):
        return commands.Captured()
    clean = zip(command.said, await _redacted([one.text for one in command.said], call), strict=True)
    said = [replace(one, text=text, redacted=count) for one, (text, count) in clean]
    return await call.result_of(replace(command, said=said))


async def viewed(seqs: Sequence[int], writer: Writer, whole: bool = False) -> list[Intent]:
    page = [(event, body) for event, body in await writer.reader.get(seqs) if isinstance(event, Words)]
    links = [writer.projection.index.find(intent_mark(coverage.number_of(event))) for event, _ in page]
    events = {event.seq: event for event, _ in await writer.reader.get(sorted(set[int]().union(*links)))}
    state = await writer.settled()
    return [
        coverage.view(event, body, [events[seq] for seq in linked], state, whole)
        for (event, body), linked in zip(page, links, strict=True)
    ]


async def _listed(query: commands.ListIntents, limit: int | None, writer: Writer) -> list[Intent]:
    intents, found = (await writer.settled()).intents, list[Intent]()
    if query.missed or query.set_aside:
        seqs = [*(intents.aside if query.set_aside else ()), *(intents.open() if query.missed else ())]
    else:
        recorded = writer.projection.index.find(type_of(IntentRecorded))
        seqs = intents.in_order(seq for seq in recorded if seq not in intents.aside)
    seqs = seqs[: -query.skip or None]
    seqs = seqs[-limit:] if limit else seqs
    for start in range(0, len(seqs), PAGE):  # Between pages, others have their turn.
        found += await viewed(seqs[start : start + PAGE], writer)
    return found


@handles(commands.ListIntents)
async def list_intents(query: commands.ListIntents, call: Call) -> list[Intent]:
    writers, role = await call.caught_up(query.all), (await call.read())[1].caller.role
    limit = query.limit or (None if role in READERS else FOR_AN_AGENT)
    found = sorted([one for writer in writers for one in await _listed(query, limit, writer)], key=lambda one: one.at)
    return found if role in READERS else list(map(coverage.shortened, found))


@handles(commands.ShowIntent)
async def show(query: commands.ShowIntent, call: Call) -> commands.Trace:
    await call.caught_up()
    seq = (await call.ask(partial(intent_named, query.id))).seq
    return await call.ask(partial(coverage.trace, seq, call.writer.projection.index.find(intent_mark(seq))))


@handles(commands.RelayIntent)
async def relay(command: commands.RelayIntent, call: Call) -> Stored:
    """No command writes two logs. The words go down first, so an intent that counts as relayed always was."""
    await call.ask(partial(ledger.relay_intent, command))
    [(_, words)] = await call.writer.reader.get([seq_of(command.id)])
    received = commands.ReceiveIntent(words.decode(), command.id, key=command.id)
    outcome = await call.bus.write(call.bus.writer(command.to), received, THE_TOP_ZERO)
    await call.write(command)
    stored: Stored = RESULTS[commands.ReceiveIntent](outcome)
    return stored


@handles(ListHistory)
async def list_history(query: ListHistory, call: Call) -> History:
    writer = call.writer
    await writer.settled()
    records = await writer.reader.get(writer.projection.index.find(type_of(HistoryImported)))
    copies = {one.copy: one for event, _ in records if isinstance(event, HistoryImported) for one in event.copies}
    return History(writer.team, f"{writer.folder}/history", list(copies.values()))
