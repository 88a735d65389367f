from sisobus.domain.agents.events import AgentRemoved
from sisobus.domain.messages.events import Mail, MessagesStalled, MessageStored, NoticeIssued
from sisobus.domain.names import OPERATOR
from sisobus.domain.pager.decide import MOST_PAGES
from sisobus.domain.pager.events import AlarmsCleared, PageFailed, PageRaised, PageSent
from sisobus.domain.pager.state import Page
from sisobus.domain.registry import evolves
from sisobus.domain.state import State
from sisobus.domain.turns.events import AgentSnagged

MOST_CALLS = 100
"""Looking through the operator's whole inbox each second would hold up sends."""


@evolves(PageRaised)
def owe(state: State, event: PageRaised) -> None:
    state.pager.raised |= dict.fromkeys(event.alarms)
    state.pager.owed = Page(f"p{event.seq}-{event.commit}", event.at, list(event.alarms))


@evolves(PageFailed)
def fail(state: State, event: PageFailed) -> None:
    if state.pager.owed:
        state.pager.owed.trouble = event.reason


@evolves(PageSent)
def settle(state: State, event: PageSent) -> None:
    state.pager.owed, state.pager.recent = None, [*state.pager.recent, event.at][-MOST_PAGES:]


@evolves(AlarmsCleared)
def clear(state: State, event: AlarmsCleared) -> None:
    pager = state.pager
    for id in event.alarms:
        pager.raised.pop(id, None)
    if pager.owed:
        pager.owed.alarms = [id for id in pager.owed.alarms if id in pager.raised]
        pager.owed = pager.owed if pager.owed.alarms else None


@evolves(AgentSnagged)
def note_snag(state: State, event: AgentSnagged) -> None:
    state.pager.snagged[event.agent] = event.seq
    state.pager.stalled.pop(event.agent, None)  # Or the end of a dialog would bring back the mail behind it.


@evolves(MessagesStalled)
def note_stall(state: State, event: MessagesStalled) -> None:
    if not state.turns[event.agent].snag:
        state.pager.stalled[event.agent] = event.seq


@evolves(AgentRemoved)
def forget(state: State, event: AgentRemoved) -> None:
    state.pager.snagged.pop(event.agent, None)
    state.pager.stalled.pop(event.agent, None)


@evolves(MessageStored, NoticeIssued)
def note_call(state: State, event: Mail) -> None:
    """The bus's ordinary notices repeat what has an alarm of its own."""
    if (
        event.to == OPERATOR
        and event.sender != OPERATOR
        and (event.urgent if event.kind == "notice" else not event.quiet)
    ):
        state.pager.calls = [*state.pager.calls, event.seq][-MOST_CALLS:]
