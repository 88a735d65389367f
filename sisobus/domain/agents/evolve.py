from sisobus.domain.agents.events import (
    AgentAdded,
    AgentClosed,
    AgentGone,
    AgentParked,
    AgentRemoved,
    ConversationSeen,
    PaneOpened,
    ParkBegan,
    ParkDeclined,
    ParkRequested,
    SpawnFailed,
    SpawnRequested,
    SpawnSucceeded,
    TokenIssued,
)
from sisobus.domain.agents.state import Agent
from sisobus.domain.event import AgentEvent
from sisobus.domain.messages.events import BriefIssued
from sisobus.domain.names import ZERO
from sisobus.domain.registry import evolves
from sisobus.domain.state import State
from sisobus.domain.terminals.events import TerminalRequested
from sisobus.domain.usage.events import ConversationDropped


@evolves(SpawnRequested, SpawnFailed, ParkBegan, AgentGone, AgentClosed)
def retire_tokens(state: State, event: AgentEvent) -> None:
    state.tokens = {token: name for token, name in state.tokens.items() if name != event.agent}


@evolves(AgentAdded)
def add(state: State, event: AgentAdded) -> None:
    state.agents[event.agent] = Agent(
        event.agent,
        event.role,
        event.parent,
        event.seq,
        event.commit,
        event.seq,
        event.at,
        "pulling",
        event.domain,
        event.persona,
    )


@evolves(TokenIssued)
def accept_token(state: State, event: TokenIssued) -> None:
    if event.retires_others:
        retire_tokens(state, event)
    state.tokens[event.token_hash] = event.agent


@evolves(SpawnRequested)
def begin_life(state: State, event: SpawnRequested) -> None:
    agent = state.agents[event.agent]
    agent.life, agent.commit, agent.since, agent.state = event.seq, event.commit, event.at, "starting"
    agent.launch, agent.pane, agent.conversation = event.launch, None, event.resumes
    agent.unawaited = event.by_mail or event.dispatched
    agent.dispatched |= event.dispatched


@evolves(PaneOpened)
def give_pane(state: State, event: PaneOpened) -> None:
    agent = state.agents[event.agent]
    agent.pane, agent.since = event.pane, event.at


@evolves(SpawnSucceeded)
def run(state: State, event: SpawnSucceeded) -> None:
    agent = state.agents[event.agent]
    agent.state, agent.conversation = "running", event.conversation


@evolves(ConversationSeen)
def follow_conversation(state: State, event: ConversationSeen) -> None:
    state.agents[event.agent].conversation = event.conversation


@evolves(ConversationDropped)
def drop_conversation(state: State, event: ConversationDropped) -> None:
    state.agents[event.agent].conversation = None


@evolves(ParkRequested)
def want_parked(state: State, event: ParkRequested) -> None:
    state.agents[event.agent].park_request = event.seq


@evolves(ParkDeclined, ParkBegan, AgentGone, AgentClosed)
def drop_park_request(state: State, event: AgentEvent) -> None:
    state.agents[event.agent].park_request = None


@evolves(ParkBegan)
def begin_parking(state: State, event: ParkBegan) -> None:
    state.agents[event.agent].state = "parking"


@evolves(AgentParked)
def park(state: State, event: AgentParked) -> None:
    state.agents[event.agent].state = "parked"


@evolves(SpawnFailed, AgentGone)
def end_life(state: State, event: AgentEvent) -> None:
    state.agents[event.agent].state = "gone"


@evolves(AgentClosed)
def close(state: State, event: AgentClosed) -> None:
    state.agents[event.agent].state = "closing"


@evolves(AgentRemoved)
def remove(state: State, event: AgentRemoved) -> None:
    del state.agents[event.agent]
    if event.agent == ZERO:  # A team always has its root.
        state.agents[ZERO] = Agent(ZERO, "zero", None, event.seq, event.commit, event.seq, event.at)


@evolves(TerminalRequested)
def remember_terminal(state: State, event: TerminalRequested) -> None:
    if event.actor in state.agents:
        state.agents[event.actor].has_terminals = True


@evolves(BriefIssued)
def remember_brief(state: State, event: BriefIssued) -> None:
    state.agents[event.to].brief = event.seq
