"""Budgets that act: the warning, the stop, and its end."""

from collections.abc import Iterable
from datetime import timedelta

from sisobus.domain.agents.events import AgentClosed
from sisobus.domain.agents.roster import agent_named
from sisobus.domain.draft import Draft
from sisobus.domain.effects.decide import revival
from sisobus.domain.effects.queries import dead_letters
from sisobus.domain.errors import Refused
from sisobus.domain.event import EPOCH, Event, Record
from sisobus.domain.messages.events import MessagesBounced
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import OPERATOR, ZERO, some
from sisobus.domain.registry import Context, decides, reacts
from sisobus.domain.state import State
from sisobus.domain.tasks.board import open_task
from sisobus.domain.tasks.events import TaskCompleted, TaskDissolved
from sisobus.domain.teams.events import TeamConfigured
from sisobus.domain.usage import events
from sisobus.domain.usage.budgets import budget_of, budget_on, how_much, list_budgets, usual_limit
from sisobus.domain.usage.commands import Budget, ListBudgets, RaiseBudget
from sisobus.domain.usage.spend import dollars
from sisobus.domain.usage.state import DAY, Limit
from sisobus.domain.usage.stops import how_to_raise, meter_of, scopes_over, spent_scope, whose

AT_WORK = timedelta(minutes=10)
"""A turn that a person began is known only by what it spends."""


def _under(scope: str, state: State) -> list[str]:
    return [name for name in state.agents if meter_of(name, state) and scope in scopes_over(name, state)]


def _warn(draft: Draft, budget: Budget, cause: int) -> None:
    state, scope = draft.state, budget.scope
    seq = draft.add(events.BudgetWarned(scope, Limit(budget.limit, budget.day), cause=cause))
    text = (
        f"The budget of {whose(scope)} is {budget.used / budget.limit:.0%} used: {how_much(budget)}. At 100% the "
        "work stops."
    )
    draft.tell(OPERATOR, f"{text} `{how_to_raise(scope)} --team {state.team}` allows more.", seq)
    for name in [ZERO] if scope == DAY else _under(scope, state):
        draft.tell(name, f"{text} Finish what matters most first.", seq, quiet=True)


def _is_at_work(name: str, draft: Draft) -> bool:
    state, meter = draft.state, meter_of(name, draft.state)
    told = any(name in event.told for event in draft.made(events.BudgetReached))
    if state.agents[name].state != "running" or told or spent_scope(state, name):
        return False
    spending = meter is not None and draft.context.at - (meter.spent_at or EPOCH) < AT_WORK
    return bool(spending or state.turns[name].answering or state.turns[name].handover)


def _stop(draft: Draft, budget: Budget, cause: int) -> None:
    state, scope = draft.state, budget.scope
    under = _under(scope, state)
    told = tuple(name for name in under if _is_at_work(name, draft))
    seq = draft.add(events.BudgetReached(scope, Limit(budget.limit, budget.day), budget.used, told, cause=cause))
    text = f"The budget of {whose(scope)} is used up: {how_much(budget)}{f' on {budget.day}' * bool(budget.day)}."
    for name in told:
        advice = "Stop now. Save what you need with `sisobus checkpoint TEXT`, and end your turn."
        draft.tell(name, f"{text} {advice}", seq, urgent=True)
    adopted = [name for name in under if state.agents[name].in_a_pane and not state.agents[name].resumable]
    draft.tell(
        OPERATOR,
        f"{text} Nobody under it is spawned or woken, and their mail is kept until you run "
        f"`{how_to_raise(scope)} --team {state.team}`."
        + (f" sisobus did not start {some(adopted)}, and cannot park them: see that they stop." if adopted else ""),
        seq,
    )
    for above in {state.agents[name].parent for name in under} - {None, *under}:
        draft.tell(above, f"{text} That work waits for the operator.", seq, quiet=True)


def _lift(draft: Draft, scope: str, cause: int, raised: bool) -> None:
    state, stop = draft.state, draft.state.usage.stops[scope]
    seq = draft.add(events.BudgetLifted(scope, cause=cause))
    for name in dict.fromkeys((*stop.told, *stop.cut_off)):
        unheard = tuple(mail.seq for mail in unread(state, name).values() if mail.cause == stop.seq)
        if unheard:
            draft.add(MessagesBounced(name, unheard, "the stop is over", cause=seq))
        here = name in state.agents and state.agents[name].state != "closing"
        if raised and here and (name in stop.cut_off or not unheard):
            text = f"The budget of {whose(scope)} was raised. Go on with what you were doing. `sisobus orient` has it."
            draft.tell(name, text, seq)


def _review(scopes: list[str], cause: int, state: State, context: Context, days: Iterable[str] = ()) -> list[Record]:
    draft = Draft(state, context)
    for scope in dict.fromkeys(scopes):
        budget = budget_of(scope, state, context)
        ruled = raised.limit.day if (raised := state.usage.raised.get(scope)) else ""  # The operator has looked since.
        earlier = filter(None, (budget_on(day, scope, state) for day in days if day >= ruled))
        spent = next((one for one in (budget, *earlier) if one and one.used >= one.limit), None)
        if scope in state.usage.stops:
            if budget is None or budget.used < budget.limit:
                _lift(draft, scope, cause, raised=budget is not None)
        elif spent:
            _stop(draft, spent, cause)
        elif budget and budget.state == "warned" and state.usage.warned.get(scope) != Limit(budget.limit, budget.day):
            _warn(draft, budget, cause)
    return draft.records


@reacts(events.UsageRecorded)
def review_spending(event: events.UsageRecorded, state: State, context: Context) -> list[Record]:
    meter = state.usage.meters[event.meter]
    # A night that ran away while the hub was down is read only on the day after.
    days = sorted({one.day for one in event.charges if context.day_of(meter.since) <= one.day < context.today})
    return _review([DAY, f"agent:{event.agent}", f"task:{event.task}"], event.seq, state, context, days)


@reacts(events.UsageRecorded)
def insist(event: events.UsageRecorded, state: State, context: Context) -> list[Record]:
    """Parking is an effect like any other, and may have been given up."""
    letters = dead_letters(state) if event.charges and spent_scope(state, event.agent) else []
    return [revival(one, event.seq) for one in letters if one.agent == event.agent]


@reacts(TeamConfigured)
def review_all(event: Event, state: State, context: Context) -> list[Record]:
    return _review([one.scope for one in list_budgets(ListBudgets(), state, context)], event.seq, state, context)


@reacts(events.BudgetRaised, TaskCompleted, TaskDissolved, AgentClosed)
def review_stops(event: Event, state: State, context: Context) -> list[Record]:
    return _review(list(state.usage.stops), event.seq, state, context) if state.usage.stops else []


def scope_of(command: RaiseBudget, state: State) -> str:
    if command.agent is not None and command.task is not None:
        raise Refused("invalid_request", "Name an agent or a task, but not both.")
    if command.task is not None:
        return f"task:{open_task(command.task, state).id}"
    return DAY if command.agent is None else f"agent:{agent_named(command.agent, state).name}"


@decides(RaiseBudget)
def raise_budget(command: RaiseBudget, state: State, context: Context) -> list[Record]:
    scope = scope_of(command, state)
    budget = budget_on(context.today, scope, state)
    assert budget is not None
    stop = state.usage.stops.get(scope)
    fresh = stop is not None and stop.day != budget.day and budget.used < budget.limit  # A new day has its own.
    usd = command.usd or (budget.limit if fresh else max(budget.limit, budget.used) + usual_limit(scope, state))
    if usd <= budget.used:
        raise Refused(
            "invalid_budget",
            f"The budget of {whose(scope)} stands at {how_much(budget)}, so {dollars(usd)} would allow nothing more. "
            "Give the whole new limit.",
        )
    return [(events.BudgetRaised(scope, Limit(usd, budget.day)), b"")]
