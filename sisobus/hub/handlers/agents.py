import time
from collections.abc import Callable

from sisobus.domain.agents.commands import Close, Closed, Spawn, Spawned
from sisobus.domain.agents.events import SpawnFailed, SpawnRequested, SpawnSucceeded
from sisobus.domain.agents.state import Agent
from sisobus.domain.effects.owed import dead_letters
from sisobus.domain.errors import NotNow, Refused
from sisobus.domain.event import type_of
from sisobus.domain.messages.events import MessagesBounced
from sisobus.hub.handlers.base import Call, handles


async def _wait_while(busy: Callable[[Agent], bool], name: str, seconds: float, call: Call) -> None:
    deadline = time.monotonic() + seconds
    while True:
        # Not `call.read`: the caller's own life may end meanwhile, and it has been admitted.
        state = await call.writer.settled()
        if name not in state.agents or not busy(state.agents[name]):
            return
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


@handles(Spawn)
async def spawn(command: Spawn, call: Call) -> Spawned:
    events = (await call.write(command)).events
    life = next(event.seq for event in events if isinstance(event, SpawnRequested))
    await _wait_while(lambda a: a.life == life and a.state == "starting", command.name, command.patience(), call)
    # The outcome is read from the log, not the state, so that a repeat gets the first result.
    index = call.writer.projection.index
    outcomes = {seq for kind in (SpawnSucceeded, SpawnFailed) for seq in index.find(type_of(kind), after=life)}
    ours = sorted(outcomes.intersection(index.find(command.name, after=life)))
    for event, body in await call.writer.reader.get(ours[:1]):
        if event.cause == life and isinstance(event, SpawnSucceeded):
            return Spawned(command.name, event.pane.id, event.session)
        if event.cause == life:
            raise Refused("spawn_failed", f"{command.name} did not start: {body.decode()}")
    raise Refused("spawn_failed", f"{command.name} was closed before it was ready. Spawn it again.")


@handles(Close)
async def close(command: Close, call: Call) -> Closed:
    events = (await call.write(command)).events
    closed = events[0].seq
    await _wait_while(lambda a: a.life < closed and a.state == "closing", command.name, command.patience(), call)
    return Closed(command.name, sum(len(e.messages) for e in events if isinstance(e, MessagesBounced)))
