import time
from collections.abc import Callable

from sisobus.domain.agents import commands
from sisobus.domain.agents.events import (
    AgentClosed,
    ParkDeclined,
    SpawnFailed,
    SpawnRequested,
    SpawnSucceeded,
)
from sisobus.domain.agents.roster import agent_under
from sisobus.domain.agents.state import Agent, Place
from sisobus.domain.effects.queries import dead_letters
from sisobus.domain.errands.commands import Inspect, ReadScreen, Reveal
from sisobus.domain.errors import NotNow, Refused
from sisobus.domain.event import type_of
from sisobus.domain.messages.events import MessagesBounced
from sisobus.domain.names import check_agent_name, quoted
from sisobus.hub.handlers.base import Call, handles


async def _wait_while(busy: Callable[[Agent], object], name: str, deadline: float, call: Call) -> Agent | None:
    while True:
        # Not `call.read`: the caller's own life may end meanwhile, and it has been admitted.
        state = await call.writer.settled()
        if name not in state.agents or not busy(state.agents[name]):
            return state.agents.get(name)
        for letter in dead_letters(state):
            if letter.agent == name:
                raise Refused(
                    "dead_letter",
                    f"Gave up the {letter.kind} of {name}: {letter.reason} When that is fixed, run "
                    f"`sisobus dead-letters retry {letter.id}`.",
                )
        if (left := deadline - time.monotonic()) <= 0:
            raise NotNow("still_working", f"{name} is still {state.agents[name].state}. See `sisobus status`.")
        await call.bus.waiting.until_touched(state.team, name, left)


@handles(commands.Spawn)
@handles(commands.Resume)
async def spawn(command: commands.Spawn | commands.Resume, call: Call) -> commands.Spawned:
    name, deadline = command.name, time.monotonic() + command.patience()
    if isinstance(command, commands.Spawn):
        command.origin = await call.origin()
        if command.host:
            await call.host.hosts.look_for(command.host)
            await call.host.hosts.note(call.bus, call.writer)
    requested = next(event for event in (await call.write(command)).events if isinstance(event, SpawnRequested))
    life, launch = requested.seq, requested.launch
    await _wait_while(lambda agent: agent.life == life and agent.state == "starting", name, deadline, call)
    # The outcome is read from the log, not the state, so that a repeat gets the first result.
    index = call.writer.projection.index
    outcomes = {seq for kind in (SpawnSucceeded, SpawnFailed) for seq in index.find(type_of(kind), after=life)}
    ours = sorted(outcomes.intersection(index.find(name, after=life)))
    for event, body in await call.writer.reader.get(ours[:1]):
        if event.cause == life and isinstance(event, SpawnSucceeded):
            bound = launch.harness != "command"
            return commands.Spawned(
                name=name,
                role=event.role,
                harness=launch.harness,
                model=launch.model,
                contract=event.role if bound else None,
                operating_model=launch.operating_model.name if launch.operating_model and bound else None,
                host=launch.place.host,
                tab=event.pane.tab,
                pane=event.pane.id,
                folder=launch.cwd,
                session=event.conversation.session if event.conversation else None,
                machine=launch.host,
            )
        if event.cause == life:
            raise Refused("spawn_failed", f"{name} did not start: {body.decode()}")
    raise Refused("spawn_failed", f"{name} was closed before it was ready. Spawn it again.")


@handles(commands.AddAgent)
async def add_agent(command: commands.AddAgent, call: Call) -> object:
    if command.pane is None:
        if command.harness or command.places:
            raise Refused("invalid_request", "A harness or a server belongs to a pane. Add --pane, or leave it out.")
        return await call.result_of(command)
    check_agent_name(command.name)
    host = await call.origin()
    places = list(dict.fromkeys(_canonical(place, host, call) for place in command.places or [Place()]))
    found = await call.host.errands.ask(Inspect(command.pane, places, command.harness), host)
    taken = {
        (agent.pane.pid, agent.pane.born) if agent.launch.adopted else (agent.launch.place, agent.pane.root): agent.name
        for team, writer in call.bus.writers.items()
        for agent in writer.projection.state.agents.values()
        if agent.launch and agent.launch.host == host
        if agent.pane and agent.in_a_pane and (team, agent.name) != (call.writer.team, command.name)
    }
    free = [o for o in found if taken.keys().isdisjoint([(o.pane.pid, o.pane.born), (o.launch.place, o.pane.root)])]
    if len(free) != 1:
        trouble = "is on more than one server" if free else "already is an agent" if found else "was not found"
        raise Refused("unknown_pane", f"Pane {quoted(command.pane)} {trouble}. Check its id, or give --socket.")
    return await call.result_of(commands.Adopt(command, free[0], key=command.key))


def _canonical(place: Place, host: str, call: Call) -> Place:
    return Place() if place == Place("tmux", call.host.hosts.tmux_socket(host)) else place


@handles(commands.Park)
async def park(command: commands.Park, call: Call) -> commands.Parked:
    name, deadline = command.name, time.monotonic() + command.patience()
    events = (await call.write(command)).events
    request = events[0].seq if events else (await call.writer.settled()).agents[name].park_request
    agent = await _wait_while(lambda agent: agent.park_request or agent.state == "parking", name, deadline, call)
    answers = await call.writer.reader.get(call.writer.projection.index.find(request) if request else [])
    if request and not answers:
        raise Refused("not_parked", f"{name} ended before it was parked. See `sisobus status`.")
    for answer, _ in answers:
        if isinstance(answer, ParkDeclined):
            raise Refused("not_parked", f"{name} was not parked: {answer.reason}. Try again once that has changed.")
    return commands.Parked(name, agent.conversation.session if agent and agent.conversation else None)


@handles(commands.Close)
async def close(command: commands.Close, call: Call) -> commands.Closed:
    deadline = time.monotonic() + command.patience()
    events = (await call.write(command)).events
    names = [event.agent for event in events if isinstance(event, AgentClosed)]
    for name in names:
        await _wait_while(lambda agent: agent.life < events[0].seq and agent.state == "closing", name, deadline, call)
    return commands.Closed(names, sum(len(e.messages) for e in events if isinstance(e, MessagesBounced)))


async def _seated(name: str, verb: str, call: Call) -> Agent:
    state, context = await call.read()
    agent = agent_under(context.caller, name, state, verb)
    if agent.pane is None or agent.state in ("parking", "parked"):
        wake = f" `sisobus resume {name}` or a message brings it back." if agent.state.startswith("park") else ""
        raise Refused("no_pane", f"{name} is {agent.state}, and has no pane.{wake}")
    return agent


@handles(commands.ShowScreen)
async def show_screen(query: commands.ShowScreen, call: Call) -> commands.Screen:
    agent = await _seated(query.name, "look at", call)
    errand = ReadScreen(call.writer.team, agent)
    return commands.Screen(agent.name, await call.host.errands.ask(errand, agent.launch.host if agent.launch else None))


@handles(commands.Attach)
async def attach(query: commands.Attach, call: Call) -> commands.Attachment:
    agent = await _seated(query.name, "attach to", call)
    place = agent.launch.place if agent.launch else Place()
    host = await call.origin()
    if agent.launch and agent.launch.host != host:
        raise Refused(
            "other_host", f"{agent.name} runs on host {agent.launch.host}. Attach there, or use `sisobus screen`."
        )
    command = await call.host.errands.ask(Reveal(call.writer.team, agent), host)
    return commands.Attachment(command, Place(place.host, place.socket or call.host.hosts.tmux_socket(host)))
