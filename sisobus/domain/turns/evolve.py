from sisobus.domain.agents.events import AgentClosed, AgentGone, AgentRemoved, ParkBegan, SpawnRequested, SpawnSucceeded
from sisobus.domain.event import AgentEvent
from sisobus.domain.messages.events import (
    HandoffSubmitted,
    MessagesBounced,
    MessagesLost,
    MessagesReceived,
    MessagesSent,
    MessagesStalled,
    TrailEvent,
)
from sisobus.domain.registry import evolves
from sisobus.domain.state import State
from sisobus.domain.turns.events import AgentSnagged, AwaitBegan, AwaitEnded, StopHeard, TurnEnded, TurnFailed
from sisobus.domain.turns.state import TYPED, Handover, Stop, Turns, Wait


@evolves(SpawnRequested)
def begin_life(state: State, event: SpawnRequested) -> None:
    earlier = state.turns.get(event.agent) or Turns(event.at)
    state.turns[event.agent] = Turns(event.at, waits=earlier.waits, told=earlier.told)


@evolves(SpawnSucceeded)
def start_idling(state: State, event: SpawnSucceeded) -> None:
    state.turns[event.agent].active_at = event.at


@evolves(MessagesSent)
def await_receipt(state: State, event: MessagesSent) -> None:
    turns, mail = state.turns[event.agent], state.inboxes[event.agent].mail
    unreceived = [seq for seq in event.messages if seq in mail]  # A quick program acks before the send is recorded.
    if not event.awaits_receipt:
        turns.stalled = False
    elif turns.handover:
        turns.handover.messages += unreceived
        turns.handover.channel, turns.handover.at = event.channel, event.at
    elif unreceived:
        turns.handover = Handover(unreceived, event.mark, event.channel, event.at)
    if event.awaits_receipt and len(unreceived) < len(event.messages):
        turns.answering = max(event.messages)


@evolves(MessagesReceived)
def begin_turn(state: State, event: MessagesReceived) -> None:
    if turns := state.turns.get(event.agent):
        turns.stalled = False
        awaited = turns.handover is not None and not set(turns.handover.messages).isdisjoint(event.messages)
        if awaited or event.evidence == "transcript":
            turns.answering = max(event.messages)
        if awaited and event.evidence == "transcript" and turns.handover and turns.handover.channel != TYPED:
            turns.losses = 0


@evolves(MessagesReceived, MessagesBounced, MessagesLost)
def stop_awaiting(state: State, event: TrailEvent) -> None:
    if (turns := state.turns.get(event.agent)) and turns.handover:
        settled = set(event.messages)
        turns.handover.messages = [seq for seq in turns.handover.messages if seq not in settled]
        if not turns.handover.messages:
            turns.handover = None


@evolves(MessagesLost)
def count_loss(state: State, event: MessagesLost) -> None:
    state.turns[event.agent].losses += 1


@evolves(MessagesStalled)
def stall(state: State, event: MessagesStalled) -> None:
    state.turns[event.agent].stalled = True


@evolves(AgentGone)
def expect_new_trouble(state: State, event: AgentGone) -> None:
    state.turns[event.agent].stalled = False


@evolves(TurnEnded)
def end_turn(state: State, event: TurnEnded) -> None:
    turns = state.turns[event.agent]
    turns.answering, turns.errors, turns.rest_until, turns.active_at = None, 0, None, event.at


@evolves(TurnFailed)
def rest(state: State, event: TurnFailed) -> None:
    turns = state.turns[event.agent]
    turns.answering, turns.rest_until = None, event.retry_at
    turns.errors, turns.nudge = turns.errors + 1, event.seq + 1


@evolves(ParkBegan)
def keep_last_stop(state: State, event: ParkBegan) -> None:
    state.turns[event.agent].last_stop = Stop("idle", event.marker)


@evolves(AwaitBegan)
def add_wait(state: State, event: AwaitBegan) -> None:
    state.turns[event.agent].waits[event.seq] = Wait(event.actor, event.detached)


@evolves(HandoffSubmitted)
def note_handoff(state: State, event: HandoffSubmitted) -> None:
    for wait in state.turns[event.sender].waits.values() if event.sender in state.turns else ():
        wait.handed_off |= wait.waiter == event.to


@evolves(AwaitEnded)
def drop_wait(state: State, event: AwaitEnded) -> None:
    state.turns[event.agent].waits.pop(event.wait, None)


@evolves(StopHeard)
def remember_stop(state: State, event: StopHeard) -> None:
    state.turns[event.agent].told[event.waiter] = event.marker


@evolves(AgentClosed)
def forget_waiter(state: State, event: AgentClosed) -> None:
    for turns in state.turns.values():
        turns.told.pop(event.agent, None)
        turns.waits = {seq: wait for seq, wait in turns.waits.items() if wait.waiter != event.agent}


@evolves(AgentRemoved)
def forget_agent(state: State, event: AgentRemoved) -> None:
    state.turns.pop(event.agent, None)


@evolves(AgentSnagged, TurnEnded, ParkBegan, AgentGone, AgentClosed)
def snag(state: State, event: AgentEvent) -> None:
    if turns := state.turns.get(event.agent):
        turns.snag = event.reason if isinstance(event, AgentSnagged) else ""
