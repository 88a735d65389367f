from typing import get_args

from sisobus.domain.agents import events as agents
from sisobus.domain.effects.events import (
    AttemptBegan,
    AttemptFailed,
    EffectAbandoned,
    EffectEvent,
    EffectRetried,
)
from sisobus.domain.effects.state import Attempt, DeadLetter, EffectKind, Progress, effect_id
from sisobus.domain.event import AgentEvent
from sisobus.domain.messages.events import MessagesForwarded, MessagesReceived, MessagesSent
from sisobus.domain.plane.events import AttemptEnded, PlaneConnected
from sisobus.domain.registry import evolves
from sisobus.domain.state import State
from sisobus.domain.workspaces.events import WorkspaceEvent
from sisobus.domain.workspaces.state import PREFIX


def _progress(state: State, event: EffectEvent) -> Progress:
    return state.effects.setdefault(effect_id(event.effect, event.agent), Progress())


@evolves(AttemptBegan)
def begin(state: State, event: AttemptBegan) -> None:
    progress = _progress(state, event)
    progress.attempt = Attempt(event.seq, event.at, event.messages, event.mark)
    progress.not_before = None


@evolves(AttemptFailed)
def fail(state: State, event: AttemptFailed) -> None:
    progress = _progress(state, event)
    progress.failures += 1
    progress.not_before = event.retry_at
    if progress.attempt:
        progress.attempt.failed = True


@evolves(EffectAbandoned)
def abandon(state: State, event: EffectAbandoned) -> None:
    progress = _progress(state, event)
    id = effect_id(event.effect, event.agent)
    progress.dead = DeadLetter(id, event.seq, event.at, event.effect, event.agent, progress.failures, event.reason)


@evolves(EffectRetried)
def revive(state: State, event: EffectRetried) -> None:
    progress = _progress(state, event)
    progress.failures, progress.not_before, progress.dead = 0, None, None


@evolves(
    agents.SpawnRequested,
    agents.PaneOpened,
    agents.SpawnSucceeded,
    agents.SpawnFailed,
    agents.ParkBegan,
    agents.AgentParked,
    agents.AgentGone,
    agents.AgentClosed,
    agents.AgentRemoved,
    MessagesForwarded,
    MessagesSent,
)
def finish(state: State, event: AgentEvent) -> None:
    for kind in get_args(EffectKind):
        state.effects.pop(effect_id(kind, event.agent), None)


@evolves(MessagesReceived)
def finish_if_received(state: State, event: MessagesReceived) -> None:
    progress = state.effects.get(effect_id("deliver", event.agent))
    if progress is None or progress.attempt is None or not progress.attempt.failed:
        return
    # Leaving out this event's messages makes the answer the same whichever subject evolves first.
    leaving, mail = set(event.messages), state.inboxes[event.agent].mail
    if not any(seq in mail and seq not in leaving for seq in progress.attempt.messages):
        finish(state, event)


@evolves(*WorkspaceEvent.__subclasses__())
def finish_step(state: State, event: WorkspaceEvent) -> None:
    state.effects.pop(effect_id("workspace", PREFIX + event.task), None)


@evolves(*AttemptEnded.__subclasses__())
def finish_write(state: State, event: AttemptEnded) -> None:
    state.effects.pop(effect_id("plane", event.item), None)


@evolves(PlaneConnected)
def forget_writes(state: State, event: PlaneConnected) -> None:
    if event.anew:
        state.effects = {id: one for id, one in state.effects.items() if not id.startswith(effect_id("plane", ""))}
