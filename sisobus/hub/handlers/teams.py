"""A team's life cycle, and the views that read its history or that of every team."""

import time
from functools import partial

from sisobus.domain.agents.events import AgentClosed
from sisobus.domain.command import READERS
from sisobus.domain.errors import Denied
from sisobus.domain.event import type_of
from sisobus.domain.ids import seq_of
from sisobus.domain.intents.commands import Intent, ListIntents, ReceiveIntent, RelayIntent
from sisobus.domain.intents.decide import intent_from, relay_intent
from sisobus.domain.intents.events import IntentRecorded
from sisobus.domain.messages.commands import Stored
from sisobus.domain.messages.events import ReportPublished
from sisobus.domain.names import OPERATOR, TOP, ZERO
from sisobus.domain.registry import RESULTS
from sisobus.domain.tasks.events import TaskDissolved
from sisobus.domain.teams import commands, digest, orient
from sisobus.domain.teams.queries import is_pausing, status
from sisobus.hub.bus import THE_TOP_ZERO
from sisobus.hub.handlers.base import Call, handles
from sisobus.hub.waiting import ANYTHING
from sisobus.hub.writer import Writer

RECENT_EVENTS = 300
"""How far back `orient` looks for unanswered mail."""


@handles(commands.PauseTeam)
@handles(commands.ResumeTeam)
async def pause_or_resume(command: commands.PauseTeam | commands.ResumeTeam, call: Call) -> commands.Status:
    deadline = time.monotonic() + command.patience()
    await call.write(command)
    state, context = await call.read()
    while is_pausing(state, but=context.caller.name) and (left := deadline - time.monotonic()) > 0:
        await call.bus.waiting.until_touched(state.team, ANYTHING, left)
        state = await call.writer.settled()
    return status(commands.ShowStatus(), state, context)


@handles(commands.DissolveTeam)
async def dissolve(command: commands.DissolveTeam, call: Call) -> commands.Dissolved:
    events = (await call.write(command)).events
    [(_, record)] = await call.writer.reader.get([events[-1].seq])
    tasks = [event.task for event in events if isinstance(event, TaskDissolved)]
    closed = [event.agent for event in events if isinstance(event, AgentClosed)]
    return commands.Dissolved(call.writer.team, tasks, closed, record.decode())


async def _writers(every: bool, call: Call) -> list[Writer]:
    state, context = await call.read()
    if not every:
        return [call.writer]
    if context.caller.role not in (*READERS, THE_TOP_ZERO.role) and (state.team, context.caller.name) != (TOP, ZERO):
        raise Denied("not_allowed", "Only the operator and the top Agent Zero read every team. Leave out --all.")
    return [call.bus.writer(team) for team in call.bus.teams()]


@handles(commands.ReadDigest)
async def read_digest(query: commands.ReadDigest, call: Call) -> list[commands.Change]:
    changes = []
    for writer in await _writers(query.all, call):
        await writer.settled()
        index, since = writer.projection.index, query.since or 0
        # Only Agent Zero's reports belong here, and those go to the operator.
        own = set(index.find(OPERATOR, since)).intersection(index.find(type_of(ReportPublished), since))
        others = [kind for kind in digest.LINES if kind is not ReportPublished]
        seqs = sorted([*own, *[seq for kind in others for seq in index.find(type_of(kind), since)]])
        for event, body in await writer.reader.get(
            seqs[-query.limit :] if query.since is None else seqs[: query.limit]
        ):
            changes.append(commands.Change(writer.team, event.seq, event.at, digest.line_of(event, body)))
    return sorted(changes, key=lambda change: change.at) if query.all else changes


@handles(ListIntents)
async def list_intents(query: ListIntents, call: Call) -> list[Intent]:
    intents = []
    for writer in await _writers(query.all, call):
        state = await writer.settled()
        seqs = list(state.intents.missed) if query.missed else writer.projection.index.find(type_of(IntentRecorded))
        records, state = await writer.reader.get(seqs[-query.limit :]), await writer.settled()
        intents += [intent_from(event, body, state) for event, body in records if isinstance(event, IntentRecorded)]
    return sorted(intents, key=lambda intent: intent.at) if query.all else intents


@handles(RelayIntent)
async def relay(command: RelayIntent, call: Call) -> Stored:
    """No command writes two logs. The words go down first, so an intent that counts as relayed always was."""
    await call.ask(partial(relay_intent, command))
    [(_, words)] = await call.writer.reader.get([seq_of(command.id)])
    received = ReceiveIntent(words.decode(), command.id, key=command.id)
    outcome = await call.bus.write(call.bus.writer(command.to), received, THE_TOP_ZERO)
    await call.write(command)
    stored: Stored = RESULTS[ReceiveIntent](outcome)
    return stored


@handles(commands.Orient)
async def orient_agent(query: commands.Orient, call: Call) -> commands.Orientation:
    state, context = await call.read()
    agent = state.agents[orient.subject_of(query, state, context)]
    seqs = call.writer.projection.index.find(agent.name, max(agent.added, state.seq - 100 * RECENT_EVENTS))
    return await call.ask(partial(orient.orient, query, await call.writer.reader.get(seqs[-RECENT_EVENTS:])))
