"""The watchdog's rounds, `health` and `restart`. Vitals come with a worker's ordinary look at a pane."""

import asyncio
import logging
import time
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import structs

from sisobus.domain.agents.events import AgentGone, SpawnFailed
from sisobus.domain.agents.roster import agent_named, agent_under, is_above
from sisobus.domain.agents.state import Agent
from sisobus.domain.command import THE_HUB
from sisobus.domain.effects.owed import current
from sisobus.domain.effects.queries import look
from sisobus.domain.effects.work import Look, Work
from sisobus.domain.errors import Refused, SisobusError
from sisobus.domain.event import type_of
from sisobus.domain.names import first_line
from sisobus.domain.state import State
from sisobus.domain.teams.commands import ShowStatus, Status
from sisobus.domain.teams.queries import status
from sisobus.domain.watchdog import commands
from sisobus.domain.watchdog.queries import action_on, condition_of
from sisobus.domain.watchdog.recovery import half_finished
from sisobus.domain.watchdog.state import Recovery
from sisobus.domain.watchdog.treatment import treat
from sisobus.domain.watchdog.words import account_of
from sisobus.hub.charts import ward_of
from sisobus.hub.handlers.base import Call, Host, chore, handles
from sisobus.hub.writer import Writer

logger = logging.getLogger(__name__)

SURVEY_SECONDS = 30
"""How long a report of recovery waits for a worker that does not answer."""


async def _examine(host: Host, writer: Writer, state: State, agents: list[Agent], seconds: float) -> list[Agent]:
    """Have those that are running looked at now. Returns the ones that were found in their panes."""
    ward, began = ward_of(writer), datetime.now(UTC)
    asked = {agent.name: ward.ask(agent) for agent in agents if agent.state == "running"}
    for name in asked:
        host.look_at(state, name)
    if asked:
        await asyncio.wait(asked.values(), timeout=seconds)
    running = [a for a in (await writer.settled()).agents.values() if a.name in asked and a.state == "running"]
    return [agent for agent in running if (examined := ward.bed(agent).examined) and examined >= began]


async def _survey(host: Host, writer: Writer, first: bool) -> None:
    """Once when the hub begins, and once for each outage."""
    with suppress(SisobusError):  # The outage stays in the state, so the next round comes back to it.
        state = await writer.settled()
        settled = tuple(filter(None, (half_finished(name, state) for name in state.agents)))
        kept = tuple(a.name for a in await _examine(host, writer, state, list(state.agents.values()), SURVEY_SECONDS))
        if first and (kept or settled):
            ward_of(writer).takeover = found = Recovery(datetime.now(UTC), kept=kept, settled=settled)
            logger.warning("Took over team %s. %s", writer.team, account_of(found))
        await host.bus.write(writer, commands.ReportRecovery(kept), THE_HUB)


@chore
async def make_rounds(host: Host) -> None:
    wake, surveys = asyncio.Event(), dict[str, asyncio.Task[None]]()

    def changed(state: State, names: set[str] | None) -> None:
        ward_of(host.bus.writer(state.team)).discharge_the_ended(state, names)
        if names is None or state.watchdog.outage:
            wake.set()

    host.bus.listeners.append(changed)
    try:
        while True:
            wake.clear()
            pause = 60.0
            for writer in [host.bus.writer(team) for team in host.bus.teams()]:
                if writer.problem:
                    continue
                state, survey = writer.projection.state, surveys.get(writer.team)
                if survey is None or (state.watchdog.outage and survey.done()):
                    surveys[writer.team] = asyncio.create_task(_survey(host, writer, survey is None))
                for agent in state.agents.values():
                    if agent.state == "running" and ward_of(writer).is_due(agent, state):
                        host.look_at(state, agent.name)
                pause = min(pause, state.manifest.watchdog.check_seconds / 2)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(pause, 15)):
                    await wake.wait()
    finally:
        host.bus.listeners.remove(changed)
        for survey in surveys.values():
            survey.cancel()


@handles(Look)
async def look_and_examine(query: Look, call: Call) -> Work | None:
    state, context = await call.read()
    work = look(query, state, context)
    if work and work.agent and work.ref.kind == "deliver" and ward_of(call.writer).is_due(work.agent, state, True):
        return structs.replace(work, examine=True)
    return work


@handles(commands.RecordVitals)
async def record_vitals(command: commands.RecordVitals, call: Call) -> bool:
    state, context = await call.read()
    current(command.ref, state)
    verdict = ward_of(call.writer).record(state.agents[command.ref.agent], command.vitals, state)
    treatment = commands.Treat(command.ref, command.vitals, verdict.condition, verdict.evidence, verdict.lasting)
    # Asking first keeps the usual case, in which nothing is to be done, out of the writer's turn.
    return bool(treat(treatment, state, context) and (await call.bus.write(call.writer, treatment, THE_HUB)).events)


@handles(ShowStatus)
async def show_status(query: ShowStatus, call: Call) -> Status:
    state, context = await call.read()
    return status(query, state, context, ward_of(call.writer).condition)


async def _why_gone(agent: Agent, writer: Writer) -> str | None:
    index = writer.projection.index
    ends = {seq for kind in (AgentGone, SpawnFailed) for seq in index.find(type_of(kind), after=agent.life)}
    for event, body in await writer.reader.get(sorted(ends.intersection(index.find(agent.name, after=agent.life)))):
        return event.reason if isinstance(event, AgentGone) else f"it did not start: {first_line(body.decode(), 300)}"
    return None


@handles(commands.ShowHealth)
async def show_health(query: commands.ShowHealth, call: Call) -> commands.Checkup:
    state, context = await call.read()
    caller, ward = context.caller, ward_of(call.writer)
    agents = [a for a in state.agents.values() if a.name == caller.name or is_above(caller, a, state)]
    if query.name is not None:
        own = query.name == caller.name
        agents = [agent_named(query.name, state) if own else agent_under(caller, query.name, state, "examine")]
    seen = {agent.name for agent in await _examine(call.host, call.writer, state, agents, commands.EXAMINE_SECONDS)}
    ends = {agent.name: await _why_gone(agent, call.writer) for agent in agents if agent.state == "gone"}
    state, found = await call.writer.settled(), []
    for agent in filter(None, (state.agents.get(one.name) for one in agents)):
        bed = ward.bed(agent) if agent.state == "running" else None
        condition, evidence = condition_of(agent, state, bed.verdict if bed else None)
        if bed and agent.name not in seen:
            evidence = [*evidence, "no worker has looked at it just now, so this may be out of date"]
        if agent.state == "gone" and (end := ends.get(agent.name)):
            evidence = [end]
        action = action_on(agent, condition, state, datetime.now(UTC))
        found.append(
            commands.Health(agent.name, agent.state, condition, evidence, action, bed.examined if bed else None)
        )
    return commands.Checkup(found, state.watchdog.recovery, ward.takeover)


@handles(commands.Restart)
async def restart(command: commands.Restart, call: Call) -> commands.Restarted:
    name, deadline = command.name, time.monotonic() + command.wait
    [asked, *_] = (await call.write(command)).events
    while (agent := (state := await call.writer.settled()).agents.get(name)) and agent.state != "closing":
        watch = state.watchdog.of(name)
        if agent.life > asked.seq and agent.state == "running" and not watch.plan:
            return commands.Restarted(name, "restarted")
        if agent.state == "gone" and (watch.failures or not watch.comeback):
            why = await _why_gone(agent, call.writer)
            raise Refused("spawn_failed", f"{name} is gone ({why}). When that is fixed, restart it again.")
        # An agent that waited for its own restart would never be at rest.
        if (left := deadline - time.monotonic()) <= 0 or asked.actor == name:
            return commands.Restarted(name, "planned")
        await call.bus.waiting.until_touched(state.team, name, left)
    raise Refused("spawn_failed", f"{name} was closed before it was restarted. Spawn it again.")
