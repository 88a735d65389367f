"""The latest vitals of each running agent, and when the next are due. None of this is on the log."""

import asyncio
import math
import time
from datetime import UTC, datetime
from weakref import WeakKeyDictionary

from msgspec import Struct, field

from sisobus.domain.agents.state import Agent
from sisobus.domain.state import State
from sisobus.domain.watchdog.charts import DIALOG_SECONDS, Chart, Verdict, advance, judge
from sisobus.domain.watchdog.commands import Vitals
from sisobus.domain.watchdog.queries import condition_of
from sisobus.domain.watchdog.state import Condition, Recovery
from sisobus.hub.writer import Writer

RESTING = 20
"""An idle agent is examined this many times less often. Mail to it ends that, and an exit is noticed anyway."""


class Bed(Struct):
    life: str
    at: float = field(default_factory=time.monotonic)
    """Of the last vitals or, before any, of the first interest in this life."""
    chart: Chart | None = None
    verdict: Verdict | None = None
    examined: datetime | None = None
    turn: object = None
    """Where the log had the agent then."""
    asked: asyncio.Future[None] | None = None


def _turn(name: str, state: State) -> object:
    turns = state.turns[name]
    return turns.answering, turns.active_at, turns.rest_until, turns.handover is None, turns.snag


def _is_program(agent: Agent) -> bool:
    return agent.launch is not None and agent.launch.harness == "command"


class Ward:
    """One team's."""

    def __init__(self) -> None:
        self._beds: dict[str, Bed] = {}
        self.takeover: Recovery | None = None

    def bed(self, agent: Agent) -> Bed:
        bed = self._beds.get(agent.name)
        if bed is None or bed.life != agent.life_id:
            self.discharge(agent.name)
            bed = self._beds[agent.name] = Bed(agent.life_id)
        return bed

    def discharge(self, name: str) -> None:
        if (bed := self._beds.pop(name, None)) and bed.asked:
            bed.asked.set_result(None)

    def discharge_the_ended(self, state: State, names: set[str] | None) -> None:
        for name in self._beds.keys() & (names or self._beds):
            if name not in state.agents or state.agents[name].state != "running":
                self.discharge(name)

    def ask(self, agent: Agent) -> asyncio.Future[None]:
        """Done when it has been examined, or its life has ended."""
        bed = self.bed(agent)
        bed.asked = bed.asked or asyncio.get_running_loop().create_future()
        return bed.asked

    def is_due(self, agent: Agent, state: State, looking: bool = False) -> bool:
        """`looking` is for a worker that is at its pane anyway."""
        bed, period = self.bed(agent), state.manifest.watchdog.check_seconds
        if not looking and self.condition(agent, state) == "idle" and not self._is_suspect(bed, agent, state):
            period *= math.inf if _is_program(agent) else RESTING
        return bed.asked is not None or time.monotonic() - bed.at >= period

    def _is_suspect(self, bed: Bed, agent: Agent, state: State) -> bool:
        """It seemed deaf, or has had mail since it was examined, which no look follows up for a program."""
        inbox = state.inboxes.get(agent.name)
        sent = inbox and inbox.mail.get(max(inbox.sent))
        return bool((bed.chart and bed.chart.vitals.deaf) or (sent and (not bed.examined or bed.examined < sent.at)))

    def record(self, agent: Agent, vitals: Vitals, state: State) -> Verdict:
        bed, now, manifest = self.bed(agent), time.monotonic(), state.manifest
        bed.chart = advance(bed.chart, vitals, now - bed.at, manifest.watchdog)
        dialog_seconds = min(DIALOG_SECONDS, manifest.escalate_after_minutes * 60)
        bed.verdict = judge(bed.chart, manifest.watchdog, dialog_seconds, _is_program(agent))
        bed.at, bed.examined, bed.turn = now, datetime.now(UTC), _turn(agent.name, state)
        if bed.asked:
            bed.asked.set_result(None)
            bed.asked = None
        return bed.verdict

    def condition(self, agent: Agent, state: State) -> Condition | None:
        """Without a look: by the last verdict, unless the log has newer word."""
        bed = self._beds.get(agent.name)
        holds = bed and bed.life == agent.life_id and bed.turn == _turn(agent.name, state)
        return condition_of(agent, state, bed.verdict if bed and holds else None)[0]


_WARDS = WeakKeyDictionary[Writer, Ward]()


def ward_of(writer: Writer) -> Ward:
    return _WARDS.get(writer) or _WARDS.setdefault(writer, Ward())
