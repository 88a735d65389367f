from datetime import timedelta
from itertools import pairwise

from sisobus.domain.agents.events import AgentRemoved, ConversationSeen, ParkBegan, SpawnRequested, SpawnSucceeded
from sisobus.domain.jobs.events import CheckpointSaved, HandoffAccepted, JobCancelled, JobOpened
from sisobus.domain.registry import evolves
from sisobus.domain.state import State
from sisobus.domain.tasks.events import TaskAssigned, TaskCompleted, TaskDissolved, TaskEnded, TaskFailed, TaskReleased
from sisobus.domain.teams.events import TeamConfigured
from sisobus.domain.usage import events
from sisobus.domain.usage.budgets import key_of, usual_limit
from sisobus.domain.usage.spend import Spend
from sisobus.domain.usage.state import NONE, BudgetStop, Followed, Meter, Raise
from sisobus.domain.usage.stops import meter_of

LAST_WORDS = timedelta(minutes=1)
"""What an agent spends this soon after its work has ended is still that work's."""


def _start_afresh(meter: Meter, session: str) -> None:
    meter.session, meter.context, meter.full, meter.saved = session, 0, 0, False


@evolves(SpawnRequested)
def fit_meter(state: State, event: SpawnRequested) -> None:
    agent = state.agents[event.agent]
    if event.launch.harness != "command":
        meter = state.usage.meters.setdefault(agent.added, Meter(agent.name, agent.role, event.at))
        if event.resumes is None:
            _start_afresh(meter, "")
        if event.actor in state.agents:
            words = pairwise(("", *event.launch.args))
            meter.arguments = tuple(word for before, word in words if " " in word or not before.startswith("-"))


@evolves(SpawnSucceeded, ConversationSeen)
def follow(state: State, event: SpawnSucceeded | ConversationSeen) -> None:
    agent, seen, meter = state.agents[event.agent], event.conversation, meter_of(event.agent, state)
    if not (seen and meter and (launch := agent.launch)):
        return
    id = f"{agent.added} {seen.session}"
    since = agent.since if launch.adopted or meter.session else None
    if earlier := state.usage.followed.get(id):
        since = earlier.since
    state.usage.followed[id] = Followed(
        agent.added,
        agent.life,
        agent.life_id,
        launch.harness,
        seen.session,
        seen.transcript,
        launch.home,
        launch.user,
        agent.since,
        since,
        launch.host,
    )
    if meter.session != seen.session:
        _start_afresh(meter, seen.session)


@evolves(events.UsageRecorded)
def charge(state: State, event: events.UsageRecorded) -> None:
    usage, meter = state.usage, state.usage.meters[event.meter]
    for one in event.charges:
        totals = (
            (usage.roles.setdefault(meter.role, {}), one.model),
            (usage.agents, event.agent),
            (usage.tasks, event.task or NONE),
            (usage.intents, event.intent or NONE),
            (usage.days, one.day),
            (meter.days, one.day),
        )
        for table, name in totals:
            table.setdefault(name, Spend()).add(one.spend)
        meter.spend.add(one.spend)
        meter.spent_at = event.at
    if (more := event.skipped - meter.skipped.get(event.session, 0)) > 0:
        usage.skipped, meter.skipped[event.session] = usage.skipped + more, event.skipped
    if event.context is not None:
        meter.context, meter.floor = event.context, event.context if meter.floor == 0 else meter.floor
        if event.context < state.manifest.limits.context_tokens:
            meter.full, meter.saved = 0, False


@evolves(JobOpened, TaskAssigned)
def begin_work(state: State, event: JobOpened | TaskAssigned) -> None:
    if meter := meter_of(event.agent or "", state):
        if isinstance(event, JobOpened):
            meter.task, meter.intent, meter.until = event.order.task, event.order.intent, None
        else:
            meter.task, meter.intent, meter.until = (
                event.task,
                state.board.open[event.task].terms.authority.intent,
                None,
            )


@evolves(HandoffAccepted, JobCancelled, TaskReleased, TaskFailed, TaskCompleted, TaskDissolved)
def end_work(state: State, event: HandoffAccepted | JobCancelled | TaskReleased | TaskFailed | TaskEnded) -> None:
    if meter := meter_of(event.agent or "", state):
        meter.until = event.at + LAST_WORDS


def _forget(state: State, scope: str) -> None:
    state.usage.raised.pop(scope, None)
    state.usage.warned.pop(scope, None)


@evolves(TaskCompleted, TaskDissolved)
def forget_task(state: State, event: TaskEnded) -> None:
    _forget(state, f"task:{event.task}")


def _drop_meters(state: State, leaving: str | None = None) -> None:
    needed = {one.meter for one in state.usage.followed.values()}
    needed |= {agent.added for agent in state.agents.values() if agent.name != leaving}
    state.usage.meters = {joined: meter for joined, meter in state.usage.meters.items() if joined in needed}


@evolves(AgentRemoved)
def forget_agent(state: State, event: AgentRemoved) -> None:
    _forget(state, f"agent:{event.agent}")
    _drop_meters(state, event.agent)
    for stop in state.usage.stops.values():
        stop.told = [name for name in stop.told if name != event.agent]


@evolves(events.ConversationRead)
def stop_following(state: State, event: events.ConversationRead) -> None:
    del state.usage.followed[event.conversation]
    _drop_meters(state)


@evolves(events.ReadingFailed)
def note_trouble(state: State, event: events.ReadingFailed) -> None:
    state.usage.followed[event.conversation].trouble = event.reason


@evolves(events.ContextFilled)
def fill(state: State, event: events.ContextFilled) -> None:
    state.usage.meters[state.agents[event.agent].added].full = event.tokens


@evolves(CheckpointSaved)
def save(state: State, event: CheckpointSaved) -> None:
    if meter := meter_of(event.agent, state):
        meter.saved = bool(meter.full)


@evolves(events.ConversationDropped)
def restart(state: State, event: events.ConversationDropped) -> None:
    _start_afresh(meter := state.usage.meters[state.agents[event.agent].added], "")
    meter.floor = 0


@evolves(TeamConfigured)
def take_new_limits(state: State, event: TeamConfigured) -> None:
    usage, budgets = state.usage, event.manifest.budgets
    usage.raised = {scope: one for scope, one in usage.raised.items() if getattr(budgets, one.key) == one.usual}
    for meter in usage.meters.values():
        if meter.context < event.manifest.limits.context_tokens:
            meter.full, meter.saved = 0, False


@evolves(events.BudgetWarned)
def warn(state: State, event: events.BudgetWarned) -> None:
    state.usage.warned[event.scope] = event.limit


@evolves(events.BudgetRaised)
def raise_limit(state: State, event: events.BudgetRaised) -> None:
    state.usage.raised[event.scope] = Raise(event.limit, key_of(event.scope, state), usual_limit(event.scope, state))
    if stop := state.usage.stops.get(event.scope):
        stop.day = event.limit.day


@evolves(events.BudgetReached)
def stop(state: State, event: events.BudgetReached) -> None:
    state.usage.stops[event.scope] = BudgetStop(event.seq, event.at, event.limit.day, event.used, list(event.told))


@evolves(ParkBegan)
def cut_off(state: State, event: ParkBegan) -> None:
    if event.budget:
        state.usage.stops[event.budget].cut_off.append(event.agent)


@evolves(events.BudgetLifted)
def lift(state: State, event: events.BudgetLifted) -> None:
    del state.usage.stops[event.scope]
