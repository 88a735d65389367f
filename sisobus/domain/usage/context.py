"""The limit on a context. Every request pays for all of it, and a model does worse in a long one."""

from sisobus.domain.agents.events import AgentParked
from sisobus.domain.agents.roster import jobs_of
from sisobus.domain.draft import Draft
from sisobus.domain.event import Record
from sisobus.domain.names import OPERATOR, ZERO
from sisobus.domain.registry import Context, reacts
from sisobus.domain.state import State
from sisobus.domain.usage.events import ContextFilled, ConversationDropped, UsageRecorded
from sisobus.domain.usage.stops import is_to_restart, meter_of

AGAIN = 1.5
"""It is told again, and the operator too, each time that its context has grown by this factor."""


@reacts(UsageRecorded)
def watch(event: UsageRecorded, state: State, context: Context) -> list[Record]:
    name, meter, limit = event.agent, meter_of(event.agent, state), state.manifest.limits.context_tokens
    if meter is None or (meter.saved and name == ZERO) or state.agents[name].state == "closing":
        return []
    # Without the floor, a limit that is too low would restart it for ever.
    if meter.context < max(limit, 2 * (meter.floor or 0), AGAIN * meter.full):
        return []
    draft, agent, jobs = Draft(state, context), state.agents[name], jobs_of(name, state)
    seq, size = draft.add(ContextFilled(name, meter.context, cause=event.seq)), f"{meter.context:,} tokens"
    past, asleep = f"Your context holds {size}, which is past the limit of {limit:,}.", agent.state != "running"
    if meter.full:
        draft.tell(OPERATOR, f"{name} holds {size}, and has not heeded the context limit. Restart or close it.", seq)
    if name == ZERO:
        advice = "Save all that `sisobus orient` would not tell you with `sisobus checkpoint TEXT`, and end your turn."
        draft.tell(name, f"{past} {advice} You are then restarted with a fresh context.", seq, quiet=asleep)
        if not (agent.resumable or meter.full):
            draft.tell(OPERATOR, f"Agent Zero holds {size}. sisobus did not start it, so restart it yourself.", seq)
        return draft.records
    finished = bool(jobs) and all(job.handoff for job in jobs)
    advice = "Begin nothing new. Hand off now with `sisobus handoff`, and put all that a successor needs in --remains."
    if finished:
        advice = "If you are given more to do, hand off again with all that a successor needs in --remains."
    draft.tell(name, f"{past} {advice}", seq, quiet=asleep or finished, urgent=not (asleep or finished))
    if not (finished or meter.full):
        text = f"{name} holds {size}, and is told to hand off early. If work remains, accept that with --partial."
        draft.tell(agent.parent, text, seq, quiet=True)
    return draft.records


@reacts(AgentParked)
def restart(event: AgentParked, state: State, context: Context) -> list[Record]:
    if not is_to_restart(event.agent, state):
        return []
    draft = Draft(state, context)
    start_afresh(draft, ZERO, event.seq)
    return draft.records


def start_afresh(draft: Draft, name: str, cause: int) -> None:
    seq = draft.add(ConversationDropped(name, cause=cause))
    draft.tell(name, "You were restarted with a fresh context. Run `sisobus orient`, and go on from there.", seq)
