import asyncio
import time

from sisobus.domain.command import THE_HUB
from sisobus.domain.event import Record
from sisobus.domain.history.queries import entry_from
from sisobus.domain.ids import id_of, seq_of
from sisobus.domain.limits import MIB
from sisobus.domain.subscriptions import commands, queries
from sisobus.domain.subscriptions.commands import Delivery, Found, HandOut, TakeEvents
from sisobus.domain.subscriptions.events import EventsTaken
from sisobus.hub import revocation
from sisobus.hub.backlogs import backlog_of, views
from sisobus.hub.filters import check_on_the_log, filters_for
from sisobus.hub.handlers.base import Call, handles
from sisobus.hub.handlers.history import GATHER_SECONDS
from sisobus.hub.waiting import ANYTHING

TAKE_BYTES = 4 * MIB
"""A take ends with the event that passes this."""


@handles(commands.CreateSubscription)
async def create(command: commands.CreateSubscription, call: Call) -> commands.Subscribed:
    filters_for(command.type, command.agent)
    await call.read()
    check_on_the_log(command.agent, call.writer.projection)
    return await call.result_of(command)


@handles(commands.ListSubscriptions)
async def list_all(query: commands.ListSubscriptions, call: Call) -> list[commands.SubscriptionView]:
    return await views(call.writer)


async def _search(command: HandOut, call: Call) -> tuple[Found, list[Record]] | None:
    """What to hand out, read before it is taken so that a failed read uses no delivery. None if there is nothing."""
    while True:
        state, context = await call.read()
        one = queries.subscription_for(context.caller, command.name, state)
        if queries.exhausted(one, context.at):
            await call.bus.write(call.writer, commands.GiveUp(one.name), THE_HUB)
            continue
        seqs: list[int] | None = [seq_of(id) for id in queries.due_again(one, context.at)]
        if not seqs and (room := queries.room(one)):
            seqs = backlog_of(call.writer, state, one).upcoming(one.cursor, state.seq)
            seqs = seqs and seqs[:room]
        if seqs is not None:
            break
        await asyncio.sleep(0)
    if not seqs:
        return None
    basis = call.writer.loads, one.created
    records = await call.writer.reader.first_of(seqs[: command.limit], TAKE_BYTES)
    return Found([id_of(event) for event, _ in records], *basis), records


async def _hand_out(command: HandOut, records: list[Record], call: Call) -> list[Delivery]:
    if not (events := (await call.write(command)).events):
        return []
    taken: EventsTaken = events[0]
    if [id_of(event) for event, _ in records] != list(taken.events):
        records = await call.writer.reader.get([seq_of(id) for id in taken.events])
    times = taken.deliveries or (1,) * len(records)
    return [Delivery(id_of(record[0]), nth, entry_from(*record)) for record, nth in zip(records, times, strict=True)]


@handles(TakeEvents)
async def take(asked: TakeEvents, call: Call) -> list[Delivery]:
    deadline, writer = time.monotonic() + asked.wait, call.writer
    check_token = revocation.watch(call.bus, call.credential)
    command = HandOut(asked.name, asked.wait, asked.limit, asked.hide_for, key=asked.key)
    state, context = await call.read()
    if asked.key and writer.first_use(context.caller.name, asked.key):
        return await _hand_out(command, [], call)
    while True:
        state, context = await call.read()
        seen, one = state.head, queries.subscription_for(context.caller, asked.name, state)
        async with backlog_of(writer, state, one).turn:
            check_token()
            if found := await _search(command, call):
                command.found, records = found
                if deliveries := await _hand_out(command, records, call):
                    return deliveries
                continue
        if time.monotonic() >= deadline:
            return []
        await asyncio.sleep(min(GATHER_SECONDS, deadline - time.monotonic()))
        state, context = await call.read()
        if state.head == seen:
            lapse = queries.next_lapse(queries.subscription_for(context.caller, asked.name, state))
            left = min(deadline - time.monotonic(), (lapse - context.at).total_seconds() if lapse else asked.wait)
            await call.bus.waiting.until_touched(state.team, ANYTHING, left)
