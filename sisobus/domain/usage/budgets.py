"""How far each budget is used."""

from datetime import timedelta
from typing import Literal

from sisobus.domain.names import ZERO
from sisobus.domain.registry import Context, answers
from sisobus.domain.state import State
from sisobus.domain.usage.commands import Budget, ListBudgets
from sisobus.domain.usage.spend import NANOS, Spend, dollars
from sisobus.domain.usage.state import DAY, Urgency
from sisobus.domain.usage.stops import meter_of, spent_scope

DAILY = (DAY, f"agent:{ZERO}")
WARNING = 0.8
GRACE = timedelta(seconds=60)
OVERRUN = 0.1
"""An agent that was asked to stop has that long, or this share of the budget, to save its state."""


def key_of(scope: str, state: State) -> str:
    """Of `budgets` in the manifest."""
    kind, _, name = scope.partition(":")
    return state.agents[name].role if kind == "agent" else kind


def usual_limit(scope: str, state: State) -> float:
    return float(getattr(state.manifest.budgets, key_of(scope, state)))


def _spend(day: str, scope: str, state: State) -> Spend | None:
    kind, _, name = scope.partition(":")
    if kind == DAY:
        return state.usage.days.get(day, Spend())
    if kind == "task":
        return state.usage.tasks.get(name, Spend()) if name in state.board.open else None
    if name not in state.agents or state.agents[name].state == "closing":
        return None
    meter = meter_of(name, state)
    if name == ZERO:
        return meter.days.get(day, Spend()) if meter else Spend()
    return meter.spend if meter else Spend()


def budget_on(day: str, scope: str, state: State) -> Budget | None:
    """None once its agent or task has gone."""
    if (spend := _spend(day, scope, state)) is None:
        return None
    raised, rate = state.usage.raised.get(scope), state.manifest.budgets.unpriced_tokens
    day = day if scope in DAILY else ""
    limit = raised.limit.usd if raised and raised.limit.day == day else usual_limit(scope, state)
    used = spend.nanos / NANOS + spend.unpriced / rate
    standing: Literal["ok", "warned", "stopped"] = "warned" if used >= WARNING * limit else "ok"
    if scope in state.usage.stops:
        standing = "stopped"
    return Budget(scope, limit, used, spend.usd, spend.unpriced, round(limit * rate), standing, day)


def budget_of(scope: str, state: State, context: Context) -> Budget | None:
    """A stop does not end with its day, or a runaway would begin again at midnight."""
    stop = state.usage.stops.get(scope)
    return budget_on(stop.day if stop else context.today, scope, state)


def urgency(name: str, state: State, context: Context) -> Urgency:
    """How hard to be on an agent that a budget has stopped."""
    if not (scope := spent_scope(state, name)) or not (budget := budget_of(scope, state, context)):
        return ""
    stop, meter = state.usage.stops[scope], meter_of(name, state)
    spent_at = max(stop.at, meter.spent_at or stop.at) if meter else stop.at
    if spent_at > stop.at + GRACE or (spent_at > stop.at and budget.used - stop.used >= OVERRUN * budget.limit):
        return "overspent"
    return "overdue" if context.at > stop.at + GRACE else "stopped"


@answers(ListBudgets)
def list_budgets(query: ListBudgets, state: State, context: Context) -> list[Budget]:
    agents = [f"agent:{name}" for name in state.agents if meter_of(name, state)]
    tasks = [f"task:{id}" for id in state.board.open if id in state.usage.tasks or f"task:{id}" in state.usage.raised]
    return list(filter(None, (budget_of(scope, state, context) for scope in (DAY, *agents, *tasks))))


def how_much(budget: Budget) -> str:
    priced = [f"{dollars(budget.usd)} of {dollars(budget.limit)}"] if budget.usd is not None else []
    unpriced = [f"{budget.unpriced_tokens:,} of {budget.token_cap:,} unpriced tokens"] if budget.unpriced_tokens else []
    return " and ".join(priced + unpriced)
