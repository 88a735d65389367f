"""Two agents that keep waking each other spend money and get nowhere."""

from datetime import timedelta

from sisobus.domain.agents.events import AgentRemoved
from sisobus.domain.agents.roster import lineage
from sisobus.domain.draft import Draft
from sisobus.domain.event import Record
from sisobus.domain.gates.holds import ask
from sisobus.domain.gates.standing import cut_between
from sisobus.domain.gates.state import Request, Said
from sisobus.domain.jobs.events import HandoffAccepted, JobEvent
from sisobus.domain.messages.addressing import is_elsewhere
from sisobus.domain.messages.events import (
    BriefIssued,
    HandoffRejected,
    HandoffSubmitted,
    Mail,
    MessageStored,
    ReportPublished,
)
from sisobus.domain.names import OPERATOR
from sisobus.domain.registry import Context, evolves, reacts
from sisobus.domain.state import State
from sisobus.domain.tasks import events as tasks

_TALK = (MessageStored, ReportPublished, BriefIssued, HandoffSubmitted, HandoffRejected)


def _has_seen(state: State, name: str, seq: int) -> bool:
    """Two streams that merely cross are no exchange."""
    inbox = state.inboxes.get(name)
    return inbox is None or seq not in inbox.mail or len(inbox.mail) == 1 or inbox.was_offered(inbox.mail[seq])


@evolves(*_TALK)
def count(state: State, mail: Mail) -> None:
    if mail.quiet:
        return
    for to in mail.recipients or (mail.to,):
        own = state.said.get(mail.sender) or state.said.setdefault(mail.sender, {})
        mine = own.get(to) or own.setdefault(to, Said(0, mail.at, (mail.at,)))
        theirs = (others := state.said.get(to)) and others.get(mail.sender)
        if theirs and theirs.seq > mine.seq and _has_seen(state, mail.sender, theirs.seq):
            since = mail.at - timedelta(minutes=state.manifest.limits.wakeup_minutes)
            mine.wakes = (*[at for at in theirs.wakes[-state.manifest.limits.wakeups :] if at > since], mail.at)
        mine.seq, mine.at = mail.seq, mail.at


def start_over(state: State, name: str | None) -> None:
    for sender, own in state.said.items():
        for to, said in own.items():
            if said.wakes and name in (sender, to):
                said.wakes = ()


@evolves(tasks.TaskAssigned, tasks.TaskBlocked, tasks.TaskFailed, tasks.TaskCompleted, tasks.TaskDissolved)
@evolves(tasks.TaskReopened, tasks.TaskReleased, HandoffAccepted)
def see_progress(state: State, event: tasks.TaskEvent | JobEvent) -> None:
    start_over(state, event.agent)


@evolves(tasks.TaskAdded)
def see_planning(state: State, event: tasks.TaskAdded) -> None:
    if event.actor != OPERATOR:
        start_over(state, event.actor)


@evolves(AgentRemoved)
def forget(state: State, event: AgentRemoved) -> None:
    state.said.pop(event.agent, None)
    for own in state.said.values():
        own.pop(event.agent, None)


@reacts(*_TALK)
def cut(mail: Mail, state: State, context: Context) -> list[Record]:
    limits, own = state.manifest.limits, state.said.get(mail.sender)
    for to in mail.recipients or (mail.to,):
        if own and to in own and len(own[to].wakes) >= limits.wakeups and not mail.quiet:
            pair = (mail.sender, to)
            if all(name in state.agents or is_elsewhere(name) for name in pair) and not cut_between(state, *pair):
                above = [name for name in lineage(pair[0], state) if name in lineage(to, state) and name not in pair]
                request = Request("exchange", mail.sender, "", above[0] if above else OPERATOR, subject=to)
                text = (
                    f"They woke each other {limits.wakeups} times in {limits.wakeup_minutes:g} minutes, with no "
                    "task changing."
                )
                ask(draft := Draft(state, context), request, text, mail.seq)
                return draft.records
    return []
