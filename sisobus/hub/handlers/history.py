import time
from contextlib import aclosing
from itertools import takewhile

from sisobus.domain import rules
from sisobus.domain.catalogue import EVENT_TYPES
from sisobus.domain.effects.owed import dead_letters
from sisobus.domain.errors import Refused
from sisobus.domain.history.commands import (
    AdoptReplay,
    Checkpoint,
    Entry,
    Page,
    ReadLog,
    ShowState,
    StateView,
    TakeCheckpoint,
    Why,
)
from sisobus.domain.history.queries import entry_from
from sisobus.domain.ids import id_of
from sisobus.domain.names import quoted, suggest
from sisobus.domain.state import Head, State
from sisobus.domain.teams.queries import members
from sisobus.hub.handlers.base import Call, handles
from sisobus.hub.waiting import ANYTHING
from sisobus.store.index import Index

PAGE_EVENTS = 256


def _types(asked: str) -> list[str]:
    """`report.published` is one type; `message` is every type that starts with `message.`."""
    if types := [name for name in EVENT_TYPES if asked in (name, name.partition(".")[0])]:
        return types
    families = sorted({name.partition(".")[0] for name in EVENT_TYPES})
    raise Refused(
        "unknown_type",
        f"No event type is called {quoted(asked)}.{suggest(asked, [*families, *EVENT_TYPES])} "
        f"Give a whole type, or one of: {', '.join(families)}.",
    )


def matching(filters: list[list[str]], after: int, head: int, index: Index) -> tuple[list[int], int]:
    """A page of the seqs that have a term from each filter, and how far the search went."""
    if not filters:
        upto = min(head, after + PAGE_EVENTS)
        return list(range(after + 1, upto + 1)), upto
    found = [
        sorted(seq for term in terms for seq in index.find(term, after, PAGE_EVENTS))[:PAGE_EVENTS] for terms in filters
    ]
    upto = min([head, *[seqs[-1] for seqs in found if len(seqs) == PAGE_EVENTS]])
    return sorted(seq for seq in set(found[0]).intersection(*found[1:]) if seq <= upto), upto


def _beyond(seq: int, state: State) -> Refused:
    return Refused("unknown_event", f"Team {state.team} has no event {seq}. Its log runs from 1 to {state.seq}.")


@handles(ReadLog)
async def read_log(query: ReadLog, call: Call) -> Page:
    reader, deadline = call.writer.reader, time.monotonic() + query.wait
    filters = [_types(query.type)] if query.type is not None else []
    if query.agent is not None:
        if query.agent in EVENT_TYPES or " " in query.agent or not call.writer.projection.index.find(query.agent, 0, 1):
            hint = suggest(query.agent, call.writer.projection.state.agents)
            raise Refused("unknown_agent", f"The log has nothing of {quoted(query.agent)}.{hint} Check the name.")
        filters.append([query.agent])
    if query.commit is not None and not await reader.holds(Head(query.since, query.commit)):
        raise Refused(
            "history_changed",
            f"Event {query.since} is not the one you read: the log was restored or replaced. Read it anew.",
        )
    state, _ = await call.read()
    while state.seq == query.since and (left := deadline - time.monotonic()) > 0:
        await call.bus.waiting.until_touched(state.team, ANYTHING, left)
        state, _ = await call.read()
    head = state.head
    if query.since > head.seq:
        raise _beyond(query.since, state)
    seqs, upto = matching(filters, query.since, head.seq, call.writer.projection.index)
    commit = head.commit if upto == head.seq else (await reader.get([upto]))[0][0].commit
    return Page([entry_from(*record) for record in await reader.get(seqs)], upto, commit, upto < head.seq)


@handles(ShowState)
async def show_state(query: ShowState, call: Call) -> StateView:
    state, _ = await call.read()
    if query.seq is not None and query.seq > state.seq:
        raise _beyond(query.seq, state)
    if query.seq is not None or query.at is not None:
        upto, state = state.seq if query.seq is None else query.seq, State(state.team)
        async with aclosing(call.writer.reader.pages(0, upto)) as pages:
            async for page in pages:
                events = (event for event, _ in page)
                rules.fold(state, takewhile(lambda event: query.at is None or event.at <= query.at, events))
                if state.seq < page[-1][0].seq:
                    break
    return StateView(
        team=state.team,
        seq=state.seq,
        digest=rules.digest(state),
        agents=members(state),
        inboxes={name: [id_of(mail) for mail in inbox.mail.values()] for name, inbox in state.inboxes.items()},
        dead_letters=dead_letters(state),
        events=dict(state.counts),
    )


@handles(Why)
async def why(query: Why, call: Call) -> list[Entry]:
    state, _ = await call.read()
    if not 1 <= query.seq <= state.seq:
        raise _beyond(query.seq, state)
    chain: list[Entry] = []
    seq: int | None = query.seq
    while seq:
        [(event, body)] = await call.writer.reader.get([seq])
        chain.append(entry_from(event, body))
        seq = event.cause
    return chain


@handles(TakeCheckpoint)
async def take_checkpoint(query: TakeCheckpoint, call: Call) -> Checkpoint:
    state, _ = await call.read()
    return Checkpoint(state.team, state.seq, state.commit, rules.digest(state))


@handles(AdoptReplay)
async def adopt_replay(command: AdoptReplay, call: Call) -> None:
    built = call.writer.projection.folder / command.replay
    if not (built.is_dir() and any(built.iterdir())):
        raise Refused("unknown_replay", "That replay has left nothing to take over. Run `sisobus replay` again.")
    await call.writer.adopt(built, command.matched)
