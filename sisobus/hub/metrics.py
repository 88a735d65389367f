"""`/metrics`. Every figure is read off the folded state, so counters survive a restart and a replay."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import accumulate, islice
from typing import TypeVar, get_args

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from sisobus.domain.agents.state import AgentState
from sisobus.domain.command import THE_HUB, Role
from sisobus.domain.effects.queries import dead_letters
from sisobus.domain.errands.commands import Lane
from sisobus.domain.errors import SisobusError
from sisobus.domain.gates.standing import is_held
from sisobus.domain.messages.queries import unread
from sisobus.domain.messages.state import LATENCY_BUCKETS
from sisobus.domain.registry import Context
from sisobus.domain.state import State
from sisobus.domain.usage.budgets import list_budgets
from sisobus.domain.usage.commands import ListBudgets
from sisobus.domain.usage.metering import blind_spots
from sisobus.domain.usage.queries import context_of, resident_tokens
from sisobus.domain.usage.spend import Spend, total
from sisobus.domain.watchdog.state import Condition
from sisobus.hub.backlogs import views
from sisobus.hub.bus import Bus
from sisobus.hub.charts import Ward, ward_of
from sisobus.hub.queues import queue_key

M = TypeVar("M", GaugeMetricFamily, CounterMetricFamily, HistogramMetricFamily)

CONTENT_TYPE = CONTENT_TYPE_LATEST

MODELS = 20
"""For each role. Later ones are counted as `other`, so that a transcript cannot make series without end."""
_KINDS = ("input", "output", "cache_read", "cache_write")


class _Scrape(Collector):
    def __init__(self) -> None:
        self._families: list[Metric] = []
        gauge, counter = partial(self._new, GaugeMetricFamily), partial(self._new, CounterMetricFamily)
        self.up = gauge("team_up", "1 if the team's log is loaded.")
        self.events = counter("events", "Events on the log.", "type")
        self.agents = gauge("agents", "Agents by state.", "state")
        self.health = gauge("agents_by_health", "Agents that have or had a pane, as last seen.", "health")
        self.loops = gauge("crash_loops", "Agents that failed too often to be restarted again.")
        self.live = gauge("live_agents", "Agents in panes.")
        self.held = gauge("agent_held", "1 for an agent whose mail waits for a pause, a stop or a budget.", "agent")
        self.depth = gauge("inbox_depth", "Unreceived messages.", "agent")
        self.age = gauge("inbox_age_seconds", "Of the oldest unreceived message that is meant to wake.", "agent")
        self.dead = gauge("dead_letters", "Effects and subscriptions that gave something up.")
        self.lag = gauge("subscription_lag", "Events that are waiting or taken, and not acked.", "subscription")
        self.delivery = self._new(
            HistogramMetricFamily, "delivery_seconds", "From stored to first sent or, if pulled, received."
        )
        self.cost = counter("cost_usd", "Dollars, for the models that have a price.", "role", "model")
        self.tokens = counter("tokens", "Tokens. The kinds are disjoint.", "role", "model", "kind")
        self.unpriced = counter("unpriced_tokens", "The tokens that have no price.", "role", "model")
        self.today = gauge("cost_today_usd", "Dollars since midnight.")
        self.context = gauge("context_tokens", "What each agent in a pane holds.", "role", "agent")
        self.context_limit = gauge("context_limit_tokens", "The manifest's limit on an agent's context.")
        self.resident = gauge("resident_tokens", "The sum of the contexts of the agents in panes.")
        self.budget = gauge("budget_used_ratio", "Of the budget of this kind that is used most.", "kind")
        self.stops = gauge("budget_stops", "Budgets that have stopped work.")
        self.unmetered = gauge("unmetered_agents", "Agents whose transcripts are not being read.")
        self.missed = gauge("missed_intents", "Intents that nobody has acted on.")
        self.skipped = counter("skipped_records", "Records of transcripts that were unknown or unreadable.")
        self.queues = GaugeMetricFamily("sisobus_queue_depth", "Jobs that wait for a worker.", labels=["queue"])
        self.store = GaugeMetricFamily("sisobus_store_up", "1 if Redis answers.")

    def _new(self, kind: type[M], name: str, meaning: str, *labels: str) -> M:
        self._families.append(family := kind(f"sisobus_{name}", meaning, labels=["team", *labels]))
        return family

    def add(self, state: State, context: Context) -> None:
        team = state.team
        for kind, count in state.counts.items():
            self.events.add_metric([team, kind], count)
        agents = Counter(agent.state for agent in state.agents.values())
        for agent_state in get_args(AgentState):
            self.agents.add_metric([team, agent_state], agents[agent_state])
        self.live.add_metric([team], sum(agent.in_a_pane for agent in state.agents.values()))
        self.dead.add_metric([team], len(dead_letters(state)))
        self.unmetered.add_metric([team], len(blind_spots(state)))
        self.missed.add_metric([team], state.intents.missed_count)
        buckets = zip([*map(str, LATENCY_BUCKETS), "+Inf"], accumulate(state.latency.buckets), strict=True)
        self.delivery.add_metric([team], list(buckets), state.latency.microseconds / 1e6)
        self._add_inboxes(state, context)
        self._add_spending(state)
        self._add_limits(state, context)

    def add_health(self, state: State, ward: Ward) -> None:
        conditions = Counter(ward.condition(agent, state) for agent in state.agents.values())
        for condition in get_args(Condition):
            self.health.add_metric([state.team, condition], conditions[condition])
        self.loops.add_metric([state.team], sum(bool(watch.loop) for watch in state.watchdog.agents.values()))

    def _add_inboxes(self, state: State, context: Context) -> None:
        for name in sorted({*state.agents, *state.inboxes}):
            labels, inbox = [state.team, name], unread(state, name)
            parked = name in state.agents and state.agents[name].state in ("parking", "parked")
            oldest = next((mail for mail in inbox.values() if mail.wakes(parked)), None)
            self.depth.add_metric(labels, len(inbox))
            self.age.add_metric(labels, max(0, (context.at - oldest.at).total_seconds()) if oldest else 0)
            if is_held(state, name):
                self.held.add_metric(labels, 1)

    def _add_spending(self, state: State) -> None:
        for role in get_args(Role):
            models = state.usage.roles.get(role, {})
            # The first to be used, not the dearest: a model that moved in or out of `other` would make a counter fall.
            named = dict(islice(((name, one) for name, one in models.items() if name != "other"), MODELS))
            # `other` is there from the start, so that the sum over a team begins at 0 and `increase` misses nothing.
            other = total(spend for name, spend in models.items() if name not in named)
            for model, spend in (named | {"other": other}).items():
                labels = [state.team, role, model]
                if spend.usd is not None or model == "other":
                    self.cost.add_metric(labels, spend.usd or 0)
                self.unpriced.add_metric(labels, spend.unpriced)
                for kind in _KINDS:
                    self.tokens.add_metric([*labels, kind], getattr(spend, kind))
        self.skipped.add_metric([state.team], state.usage.skipped)

    def _add_limits(self, state: State, context: Context) -> None:
        team, budgets = state.team, list_budgets(ListBudgets(), state, context)
        self.today.add_metric([team], state.usage.days.get(context.today, Spend()).usd or 0)
        for name, agent in state.agents.items():
            if agent.in_a_pane:
                self.context.add_metric([team, agent.role, name], context_of(name, state) or 0)
        self.resident.add_metric([team], resident_tokens(state))
        self.context_limit.add_metric([team], state.manifest.limits.context_tokens)
        for kind in ("day", "agent", "task"):
            used = [one.used / one.limit for one in budgets if one.scope.startswith(kind)]
            self.budget.add_metric([team, kind], max(used, default=0))
        self.stops.add_metric([team], len(state.usage.stops))

    def collect(self) -> Iterator[Metric]:
        yield from (*self._families, self.queues, self.store)


async def render(bus: Bus) -> bytes:
    scrape = _Scrape()
    for team in list(bus.teams()):
        writer, up = bus.writer(team), False
        with suppress(SisobusError):
            if writer.problem is None:
                for view in await views(writer):
                    scrape.lag.add_metric([team, view.name], view.lag)
                state, context = await bus.context(writer, THE_HUB)
                scrape.add(state, context)
                scrape.add_health(state, ward_of(writer))
                up = True
        scrape.up.add_metric([team], up)
        await asyncio.sleep(0)  # So that a send waits for one team's figures, not for the fleet's.
    try:
        for lane in get_args(Lane):
            scrape.queues.add_metric([lane], await bus.store.call("LLEN", queue_key(lane, bus.host)))
    except SisobusError:
        scrape.store.add_metric([], 0)
    else:
        scrape.store.add_metric([], 1)
    return await asyncio.to_thread(generate_latest, scrape)
