"""A team's life cycle, and the views that read its history or that of every team."""

import time
from functools import partial

from sisobus.domain.agents.events import AgentClosed
from sisobus.domain.tasks.events import TaskDissolved
from sisobus.domain.teams import commands, digest, orient
from sisobus.domain.teams.queries import is_pausing, status
from sisobus.hub import digests
from sisobus.hub.handlers.base import Call, handles
from sisobus.hub.waiting import ANYTHING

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


@handles(commands.ReadDigest)
async def read_digest(query: commands.ReadDigest, call: Call) -> list[commands.Change]:
    changes = []
    for writer in await call.writers(query.all):
        for event, body in await digests.changes(writer, query.since, query.limit):
            changes.append(commands.Change(writer.team, event.seq, event.at, digest.line_of(event, body)))
    if query.all and query.since is None:
        changes += await digests.pulled(call.bus.system, query.limit)
    return sorted(changes, key=lambda change: change.at) if query.all else changes


@handles(commands.Orient)
async def orient_agent(query: commands.Orient, call: Call) -> commands.Orientation:
    state, context = await call.read()
    agent = state.agents[orient.subject_of(query, state, context)]
    seqs = call.writer.projection.index.find(agent.name, max(agent.added, state.seq - 100 * RECENT_EVENTS))
    return await call.ask(partial(orient.orient, query, await call.writer.reader.get(seqs[-RECENT_EVENTS:])))
