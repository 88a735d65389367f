import time

from msgspec.structs import replace

from sisobus.domain import rules
from sisobus.domain.effects.queries import dead_letters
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
from sisobus.domain.history.past import ShowPastStatus
from sisobus.domain.history.queries import beyond, entry_from
from sisobus.domain.ids import id_of
from sisobus.domain.limits import MIB
from sisobus.domain.state import Head, State
from sisobus.domain.teams.commands import ShowStatus, Status
from sisobus.domain.teams.queries import members, status
from sisobus.hub.filters import check_on_the_log, filters_for, matching
from sisobus.hub.handlers.base import Call, handles
from sisobus.hub.past import state_at
from sisobus.hub.waiting import ANYTHING

PAGE_BYTES = MIB
"""A page ends with the event that passes this. It is what the hub holds for a reader that has stalled."""
GATHER_SECONDS = 0.05
"""A reader that has caught up rests this long, so that a busy log does not pay for each reader at each append."""


async def _check_history(position: Head, head: Head, call: Call) -> None:
    if position != head and not await call.writer.reader.holds(position):
        raise Refused(
            "history_changed",
            f"Event {position.seq} is not the one you read: the log was restored or replaced. Read it anew.",
        )


@handles(ReadLog)
async def read_log(query: ReadLog, call: Call) -> Page:
    reader, deadline = call.writer.reader, time.monotonic() + query.wait
    filters = filters_for(query.type, query.agent)
    state, _ = await call.read()
    check_on_the_log(query.agent, call.writer.projection)
    since = state.seq if query.since == "now" else query.since
    commit = state.commit if since == state.seq and query.commit is None else query.commit
    while state.head == Head(since, commit or "") and (left := deadline - time.monotonic()) > 0:
        await call.bus.waiting.until_touched(state.team, ANYTHING, left)
        state, _ = await call.read()
    head = state.head
    seqs, upto = matching(filters, since, head.seq, call.writer.projection.index)
    if commit is not None:  # After the wait, since the log may have been replaced during it.
        await _check_history(Head(since, commit), head, call)
    if since > head.seq:
        raise beyond(since, state)
    records = await reader.first_of(seqs, PAGE_BYTES)
    if len(records) < len(seqs):
        upto = records[-1][0].seq
    if records and upto == records[-1][0].seq:
        reached = records[-1][0].commit
    else:
        reached = head.commit if upto == head.seq else (await reader.get([upto]))[0][0].commit
    return Page([entry_from(*record) for record in records], upto, reached, upto < head.seq)


def _view_of(state: State) -> StateView:
    return StateView(
        team=state.team,
        seq=state.seq,
        digest=rules.digest(state),
        agents=members(state),
        inboxes={name: [id_of(mail) for mail in inbox.mail.values()] for name, inbox in state.inboxes.items()},
        dead_letters=dead_letters(state),
        events=dict(state.counts),
    )


@handles(ShowState)
async def show_state(query: ShowState, call: Call) -> StateView:
    state, _ = await call.read()
    if query.seq is not None and query.seq > state.seq:
        raise beyond(query.seq, state)
    if query.seq is None and query.at is None:
        return _view_of(state)
    upto = state.seq if query.seq is None else query.seq
    async with state_at(call.writer.reader, upto, state.seq, query.at) as past:
        return _view_of(past)


@handles(ShowPastStatus)
async def show_past_status(query: ShowPastStatus, call: Call) -> Status:
    now, context = await call.read()
    if query.seq > (head := now.seq):
        raise beyond(query.seq, now)
    [(event, _)] = await call.writer.reader.get([query.seq])
    async with state_at(call.writer.reader, query.seq, head) as state:
        return status(ShowStatus(), state, replace(context, at=event.at))


@handles(Why)
async def why(query: Why, call: Call) -> list[Entry]:
    state, _ = await call.read()
    if not 1 <= query.seq <= state.seq:
        raise beyond(query.seq, state)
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
