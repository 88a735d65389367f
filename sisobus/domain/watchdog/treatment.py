"""What is done about a verdict. A wrong restart destroys work, so any doubt goes to the operator instead."""

from sisobus.domain.agents.state import Agent
from sisobus.domain.draft import Draft
from sisobus.domain.effects.owed import current, oldest_pending
from sisobus.domain.effects.work import RecordSnag
from sisobus.domain.event import Record
from sisobus.domain.gates.standing import is_held
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import OPERATOR
from sisobus.domain.registry import Context, decides
from sisobus.domain.restores.holds import is_on_hold
from sisobus.domain.state import State
from sisobus.domain.turns.decide import record_snag
from sisobus.domain.turns.words import AT_A_DIALOG
from sisobus.domain.watchdog import restarts
from sisobus.domain.watchdog.commands import Treat, Vitals
from sisobus.domain.watchdog.events import AgentPinged, AgentRevived, AgentWedged

_PING = "The watchdog has seen no sign of life from you. If you are at work, just go on. If you are stuck, report that."


def reason_to_spare(agent: Agent, vitals: Vitals, state: State) -> str:
    if agent.launch and agent.launch.adopted:
        return "sisobus did not start it"
    reasons = {
        "it is a `command` program, which would begin from nothing": not restarts.can_run_again(agent, state),
        "`watchdog.restarts` is 0": not state.manifest.watchdog.restarts,
        "it is paused or stopped": is_held(state, agent.name),
        "someone is looking at its pane": vitals.watched,
        vitals.process: vitals.process,
        "its input box holds a draft": vitals.box == "draft",
        "something else is in the place of its input box": vitals.box == "hidden",
    }
    return next((reason for reason, holds in reasons.items() if holds), "")


def is_needed(name: str, vitals: Vitals, state: State) -> bool:
    waiting = oldest_pending(state, name) or restarts.unreceived(name, state)
    return bool(waiting or vitals.sight == "busy" or restarts.has_unfinished_work(name, state))


def _may_ping(agent: Agent, vitals: Vitals, state: State) -> bool:
    """A ping would pass a pause or a budget, and to a `command` program it would be input."""
    pinged = state.watchdog.of(agent.name).ping in unread(state, agent.name)
    return not (
        pinged
        or agent.launch is None
        or agent.launch.harness == "command"
        or vitals.watched
        or is_held(state, agent.name)
    )


def _treat_wedged(draft: Draft, agent: Agent, vitals: Vitals, evidence: str) -> None:
    state, name, watch = draft.state, agent.name, draft.state.watchdog.of(agent.name)
    if watch.loop or not is_needed(name, vitals, state):
        return
    if spared := reason_to_spare(agent, vitals, state):
        if not watch.wedged:
            seq = draft.add(AgentWedged(name, spared, cause=agent.life), evidence)
            text = f"{name} is wedged: {evidence}. It is not restarted, since {spared}."
            draft.tell(OPERATOR, f"{text} Look with `sisobus attach {name} --team {state.team}`.", seq, urgent=True)
        return
    seq = draft.add(AgentWedged(name, cause=agent.life), evidence)
    if restarts.schedule_after_failure(draft, name, "it was wedged", seq):
        restarts.park_by_force(draft, agent, "it was wedged", seq)
        if vitals.sight == "busy" or restarts.has_unfinished_work(name, state):
            restarts.tell_to_go_on(draft, agent, "You were hung, and took no input.", seq)


@decides(Treat)
def treat(command: Treat, state: State, context: Context) -> list[Record]:
    current(command.ref, state)
    draft, name, vitals, evidence = Draft(state, context), command.ref.agent, command.vitals, command.evidence
    agent, watch = state.agents[name], state.watchdog.of(name)
    if (watch.wedged or watch.loop) and not vitals.deaf:
        draft.add(AgentRevived(name, cause=agent.life))
    elif not command.lasting or is_on_hold(state, name):
        return []
    elif command.condition == "wedged":
        _treat_wedged(draft, agent, vitals, "; ".join(evidence))
    elif command.condition == "blocked" and not vitals.watched:
        # Mail that waits behind a dialog has a notice of its own.
        snag = RecordSnag(command.ref, AT_A_DIALOG, silently=oldest_pending(state, name) is not None)
        return record_snag(snag, state, context)
    elif command.condition == "stale" and _may_ping(agent, vitals, state):
        draft.tell(name, _PING, draft.add(AgentPinged(name, cause=agent.life), "; ".join(evidence)), urgent=True)
    return draft.records
