"""Search and threads. The index says where to look, and the text then comes from the log."""

import asyncio
import re
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from sisobus.domain import limits
from sisobus.domain.errors import Refused
from sisobus.domain.event import Event, Record
from sisobus.domain.messages.commands import Message
from sisobus.domain.messages.decide import cited
from sisobus.domain.messages.events import Mail
from sisobus.domain.messages.queries import message_from
from sisobus.domain.names import BUS, EVERYONE, OPERATOR, first_line, quoted
from sisobus.domain.search import commands
from sisobus.domain.search.commands import Conversation, Hit, Hits, Thread, Threads
from sisobus.domain.search.reading import Sight, bearer_since, between_others, sight_of
from sisobus.domain.search.texts import hit_from, pair, text_of, thread_of
from sisobus.domain.search.words import Query, parse
from sisobus.hub.bus import THE_TOP_ZERO
from sisobus.hub.filters import is_on_the_log, not_on_the_log
from sisobus.hub.handlers.base import Call, handles
from sisobus.hub.writer import Writer
from sisobus.store.search import lookups
from sisobus.store.search.keeper import LOOKUPS
from sisobus.store.search.lookups import Sized
from sisobus.store.search.tables import LAST_PLACE

R = TypeVar("R")

READ_BYTES = limits.MIB
"""Redis does one thing at a time, so a larger read would keep an append waiting."""
PAGE_BYTES = 8 * limits.MIB


def _deadline(wait: float) -> float:
    return asyncio.get_running_loop().time() + max(wait, 1)  # Even an index that is up to date takes a moment.


async def _look(writer: Writer, deadline: float, lookup: Callable[[sqlite3.Connection], R]) -> R:
    return await writer.search.look((await writer.settled()).seq, deadline, lookup)


async def _read(wanted: Iterable[Sized], writer: Writer) -> AsyncIterator[list[Record]]:
    seqs, total = list[int](), 0
    for seq, size in wanted:
        if seqs and total + size > READ_BYTES:
            yield await writer.reader.get(seqs)
            seqs, total = [], 0
        seqs.append(seq)
        total += size
    yield await writer.reader.get(seqs)


async def _sight(writer: Writer, call: Call) -> Sight:
    state, context = await call.read()
    own = sight_of(context.caller, state)
    # Of the agents, only the top Agent Zero gets as far as another team.
    return own if writer is call.writer or own.name is None else sight_of(THE_TOP_ZERO, await writer.settled())


async def _check_name(name: str | None, writers: list[Writer], call: Call, deadline: float) -> None:
    """Finding nothing under a mistyped name must not pass for an agent's silence."""
    if name is None or name in (OPERATOR, EVERYONE, BUS):
        return
    if any(is_on_the_log(name, writer.projection) for writer in writers):
        return
    anything = commands.Search("", agent=name, limit=1), Query([], [])
    for writer in writers:  # An imported paper's author is in no event, only in its text.
        if await _look(writer, deadline, partial(lookups.matches, *anything, await _sight(writer, call), LAST_PLACE)):
            return
    raise not_on_the_log(name, call.writer.projection.state)


def _hits(team: str, records: list[Record], query: Query) -> list[Hit]:
    return [hit_from(team, event, text, query) for event, body in records if (text := text_of(event, body))]


@handles(commands.Search)
async def search(command: commands.Search, call: Call) -> Hits:
    writers, query, deadline = await call.writers(command.all), parse(command.query), _deadline(command.wait)
    if not query.wanted:
        return Hits([])
    place, _, last_team = (command.cursor or f"{LAST_PLACE}-").partition("-")
    found: list[tuple[int, str, Sized]] = []
    for writer in writers:
        upto = min(LAST_PLACE, int(place) - (writer.team >= last_team))
        lookup = partial(lookups.matches, command, query, await _sight(writer, call), upto)
        found += [(place, writer.team, sized) for place, sized in await _look(writer, deadline, lookup)]
    if not found:
        await _check_name(command.agent, writers, call, deadline)
    page, hits = sorted(found, reverse=True)[: command.limit], dict[tuple[str, int], Hit]()
    for writer in writers:
        async for records in _read([sized for _, team, sized in page if team == writer.team], writer):
            made = await asyncio.get_running_loop().run_in_executor(LOOKUPS, _hits, writer.team, records, query)
            hits.update({(hit.team, hit.seq): hit for hit in made})
    cursor = f"{page[-1][0]}-{page[-1][1]}" if len(found) > len(page) else None
    return Hits([hits[team, seq] for _, team, (seq, _) in page], cursor)


async def _messages(wanted: Iterable[Sized], writer: Writer) -> AsyncIterator[Message]:
    async for records in _read(wanted, writer):
        for mail, body in records:
            assert isinstance(mail, Mail)
            yield message_from(mail, body)


@handles(commands.ListThreads)
async def list_threads(query: commands.ListThreads, call: Call) -> Threads:
    deadline = _deadline(query.wait)
    found = await _look(call.writer, deadline, partial(lookups.summaries, query, await _sight(call.writer, call)))
    if not found:
        await _check_name(query.agent, [call.writer], call, deadline)
    page = found[: query.limit]
    ends = _messages(sorted({end for one in page for end in (one.first, one.last)}), call.writer)
    lines = {message.seq: replace(message, text=first_line(message.text)) async for message in ends}
    threads = []
    for one in page:
        first, last = lines[one.first[0]], lines[one.last[0]]
        threads.append(Thread(one.thread, first.text, one.members, one.count, last, first.outside))
    return Threads(threads, page[-1].last[0] if len(found) > len(page) else None)


@handles(commands.ShowThread)
async def show_thread(query: commands.ShowThread, call: Call) -> Conversation:
    state, context = await call.read()
    sight, id = sight_of(context.caller, state), query.id
    named: Event | None = None
    if id.startswith("@"):
        # The caller is a party to all of it, so only namesakes' mail is to be left out.
        thread, sight = pair(sight.name or OPERATOR, id[1:]), Sight(None, max(sight.after, bearer_since(id[1:], state)))
    elif re.match(r"m\d+-", id):
        named = await call.ask(partial(cited, id))
        if (its := thread_of(named)) is None:
            raise Refused("unknown_thread", f"{id} is not mail, so it is in no thread. Try `sisobus message {id}`.")
        if its != id:  # A thread goes by its first message's id, which those who were brought in later may use too.
            sight.check(named)
        thread = id = its
    else:
        thread = id = f"#{id.removeprefix('#')}"  # A shell takes an unquoted # for a comment.
    deadline = _deadline(query.wait)
    found = await _look(call.writer, deadline, partial(lookups.posts, thread, sight, query.before, query.limit + 1))
    if not found and id.startswith("@"):
        await _check_name(id[1:], [call.writer], call, deadline)
    elif not found and query.before is None:
        if named:
            raise between_others(named)
        raise Refused("unknown_thread", f"No thread that you may read is called {quoted(id)}. See `sisobus threads`.")
    page, total = list[Sized](), 0
    for seq, size in found[: query.limit]:
        if page and (total + size) > PAGE_BYTES:
            break
        page.append((seq, size))
        total += size
    messages = [message async for message in _messages(reversed(page), call.writer)]
    return Conversation(id, messages, page[-1][0] if len(found) > len(page) else None)
