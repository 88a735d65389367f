from sisobus.domain.agents.events import AgentClosed, AgentGone, ParkBegan, SpawnRequested
from sisobus.domain.event import AgentEvent
from sisobus.domain.jobs.events import CheckpointSaved
from sisobus.domain.registry import evolves
from sisobus.domain.state import State
from sisobus.domain.watchdog import events
from sisobus.domain.watchdog.state import Casualty, Plan, Watch


def _watch(state: State, event: AgentEvent) -> Watch:
    return state.watchdog.agents.setdefault(event.agent, Watch())


@evolves(events.AgentPinged)
def ping(state: State, event: events.AgentPinged) -> None:
    _watch(state, event).ping = event.seq + 1


@evolves(events.AgentWedged)
def spare(state: State, event: events.AgentWedged) -> None:
    _watch(state, event).wedged = event.spared


@evolves(events.AgentRevived)
def revive(state: State, event: events.AgentRevived) -> None:
    watch = _watch(state, event)
    watch.wedged = watch.loop = ""


@evolves(events.RestartRequested)
def plan(state: State, event: events.RestartRequested) -> None:
    _watch(state, event).plan = Plan(event.fresh, not event.saves)


@evolves(CheckpointSaved)
def save(state: State, event: CheckpointSaved) -> None:
    if planned := state.watchdog.of(event.agent).plan:
        planned.ready = True


@evolves(events.RestartScheduled)
def schedule(state: State, event: events.RestartScheduled) -> None:
    watch = _watch(state, event)
    watch.comeback, watch.failures, watch.failed_at, watch.loop = event.due, event.failures, event.at, ""
    if not event.failures:
        watch.plan = None


@evolves(events.RestartAbandoned)
def abandon(state: State, event: events.RestartAbandoned) -> None:
    watch = _watch(state, event)
    watch.loop, watch.failures, watch.failed_at = event.reason, event.failures, event.at


@evolves(ParkBegan, AgentGone)
def end_life(state: State, event: AgentEvent) -> None:
    watch = state.watchdog.of(event.agent)
    watch.wedged = ""
    if isinstance(event, AgentGone):
        watch.plan = None


@evolves(SpawnRequested)
def begin_life(state: State, event: SpawnRequested) -> None:
    if watch := state.watchdog.agents.get(event.agent):
        watch.comeback, watch.loop = None, ""
        if not event.by_mail:  # Whoever starts it by hand has seen to the cause, or wants to try again.
            watch.failures = 0


@evolves(AgentClosed)
def forget(state: State, event: AgentClosed) -> None:
    state.watchdog.agents.pop(event.agent, None)


@evolves(events.AgentInterrupted)
def interrupt(state: State, event: events.AgentInterrupted) -> None:
    state.watchdog.outage[event.agent] = Casualty(event.reason, event.fate, event.effect)


@evolves(events.RecoveryReported)
def report(state: State, event: events.RecoveryReported) -> None:
    state.watchdog.outage, state.watchdog.recovery = {}, event.recovery
