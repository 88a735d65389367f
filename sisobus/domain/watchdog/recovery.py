"""What follows from an outage, and from a crash of Agent Zero."""

from sisobus.domain.agents.state import Agent
from sisobus.domain.draft import Draft
from sisobus.domain.effects.owed import current_ref, progress_of
from sisobus.domain.effects.state import effect_id
from sisobus.domain.event import EPOCH, Record
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import OPERATOR, some
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State
from sisobus.domain.watchdog import restarts
from sisobus.domain.watchdog.commands import ReportRecovery
from sisobus.domain.watchdog.events import AgentInterrupted, RecoveryReported, RestartScheduled
from sisobus.domain.watchdog.state import Fate, Recovery
from sisobus.domain.watchdog.words import account_of


def half_finished(name: str, state: State) -> str | None:
    ref = current_ref(state, name)
    if ref and (ref.kind in ("spawn", "park", "close") or progress_of(state, ref).attempt):
        return effect_id(ref.kind, name)
    return None


def interrupt(draft: Draft, agent: Agent, reason: str, mid_turn: bool) -> bool:
    """Park an agent whose pane was lost in an outage. False if it cannot come back, and so is gone."""
    state, name, starting = draft.state, agent.name, agent.state == "starting"
    # Whoever waits for a spawn is told that it failed, and may try again. It must not also start by itself.
    if not restarts.can_run_again(agent, state, outage=True) or (starting and not agent.unawaited):
        draft.add(AgentInterrupted(name, reason, "gone", half_finished(name, state), cause=agent.life))
        return False
    working = not starting and (mid_turn or restarts.has_unfinished_work(name, state))
    wanted = starting or working or any(mail.wakes(parked=True) for mail in unread(state, name).values())
    fate: Fate = "resumed" if wanted else "parked"
    seq = draft.add(AgentInterrupted(name, reason, fate, half_finished(name, state), cause=agent.life))
    restarts.park_by_force(draft, agent, reason, seq)
    if starting or working:
        draft.add(RestartScheduled(name, EPOCH, reason, cause=seq))
    if working:
        restarts.tell_to_go_on(draft, agent, f"Your pane was lost, since {reason}.", seq)
    return True


def is_kept_alive(agent: Agent, state: State) -> bool:
    """Any other agent has someone above it, who is told and decides."""
    return agent.role == "zero" and state.manifest.watchdog.restarts > 0 and restarts.can_run_again(agent, state)


def after_crash(draft: Draft, agent: Agent, reason: str, mid_turn: bool, cause: int) -> None:
    restarts.take_back_ping(draft, agent.name, cause)
    if not (is_kept_alive(agent, draft.state) and restarts.schedule_after_failure(draft, agent.name, reason, cause)):
        return
    if agent.state == "running" and (mid_turn or restarts.has_unfinished_work(agent.name, draft.state)):
        restarts.tell_to_go_on(draft, agent, f"You crashed: {reason}.", cause)


@decides(ReportRecovery)
def report_recovery(command: ReportRecovery, state: State, context: Context) -> list[Record]:
    outage, draft = state.watchdog.outage, Draft(state, context)
    if not outage:
        return []

    def whose_fate_is(fate: Fate) -> tuple[str, ...]:
        return tuple(sorted(name for name, one in outage.items() if one.fate == fate))

    recovery = Recovery(
        at=context.at,
        reasons=tuple(dict.fromkeys(one.reason for one in outage.values())),
        kept=tuple(name for name in command.kept if name not in outage),
        resumed=whose_fate_is("resumed"),
        parked=whose_fate_is("parked"),
        gone=whose_fate_is("gone"),
        settled=tuple(one.effect for one in outage.values() if one.effect),
    )
    seq = draft.add(RecoveryReported(recovery))
    text = f"Team {state.team} lost panes, since {some(recovery.reasons)}. {account_of(recovery)}"
    draft.tell(OPERATOR, f"{text} `sisobus health --team {state.team}` shows how each is now.", seq)
    return draft.records
