"""`/metrics`. Every figure is read off the folded state, so counters survive a restart and a replay."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import get_args

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from sisobus.domain.agents.state import AgentState
from sisobus.domain.effects.owed import dead_letters
from sisobus.domain.errors import SisobusError
from sisobus.domain.messages.queries import unread
from sisobus.domain.messages.state import LATENCY_BUCKETS
from sisobus.domain.state import State
from sisobus.hub.bus import Bus

CONTENT_TYPE = CONTENT_TYPE_LATEST


class _Scrape(Collector):
    def __init__(self) -> None:
        self.up = GaugeMetricFamily("sisobus_team_up", "1 if the team's log is loaded.", labels=["team"])
        self.events = CounterMetricFamily("sisobus_events", "Events on the log.", labels=["team", "type"])
        self.agents = GaugeMetricFamily("sisobus_agents", "Agents by state.", labels=["team", "state"])
        self.depth = GaugeMetricFamily("sisobus_inbox_depth", "Unreceived messages.", labels=["team", "agent"])
        self.dead = GaugeMetricFamily("sisobus_dead_letters", "Effects that were given up.", labels=["team"])
        self.delivery = HistogramMetricFamily(
            "sisobus_delivery_seconds", "From stored to first sent or, if pulled, received.", labels=["team"]
        )

    def add(self, state: State) -> None:
        team = state.team
        for kind, count in state.counts.items():
            self.events.add_metric([team, kind], count)
        agents = Counter(agent.state for agent in state.agents.values())
        for agent_state in get_args(AgentState):
            self.agents.add_metric([team, agent_state], agents[agent_state])
        for name in sorted({*state.agents, *state.inboxes}):
            self.depth.add_metric([team, name], len(unread(state, name)))
        self.dead.add_metric([team], len(dead_letters(state)))
        buckets = zip([*map(str, LATENCY_BUCKETS), "+Inf"], accumulate(state.latency.buckets), strict=True)
        self.delivery.add_metric([team], list(buckets), state.latency.microseconds / 1e6)

    def collect(self) -> Iterator[Metric]:
        yield from (self.up, self.events, self.agents, self.depth, self.dead, self.delivery)


async def render(bus: Bus) -> bytes:
    scrape = _Scrape()
    for team in list(bus.teams()):
        writer = bus.writer(team)
        with suppress(SisobusError):
            if writer.problem is None:
                scrape.add(await writer.settled())
        scrape.up.add_metric([team], writer.problem is None)
    return generate_latest(scrape)
