"""The domain with no I/O: commands go in, events come out and are folded."""

import copy
from datetime import UTC, datetime, timedelta

from sisobus.domain import rules
from sisobus.domain.agents.commands import AddAgent, Spawn
from sisobus.domain.agents.state import Pane
from sisobus.domain.command import Caller
from sisobus.domain.effects import work
from sisobus.domain.effects.owed import current_ref
from sisobus.domain.ids import id_of
from sisobus.domain.registry import Context
from sisobus.domain.state import State
from sisobus.domain.teams.commands import FoundTeam


def spawn_command(name, **more):
    return Spawn(name, "command", ["agent"], "/srv/shop", "/home/dev", "/bin", **more)


class World:
    """Team `labs`, with `zero`, an owner `ada` and her arm `lin`."""

    def __init__(self):
        self.state, self.records, self.now = State("labs"), [], datetime(2027, 1, 1, 9, tzinfo=UTC)
        self.do("operator", FoundTeam())
        self.do("operator", AddAgent("ada"))
        self.do("operator", AddAgent("lin", "arm", "ada"))

    def do(self, who, command):
        role = self.state.agents[who].role if who in self.state.agents else who
        past = {event.seq: event for event, _ in self.records}
        seq = self.state.seq
        context = Context(Caller(who, role), self.now, f"c0ffee{seq:08x}", f"hash{seq}", ("labs", "ops"), past, 3)
        before = copy.deepcopy(self.state)
        try:
            records = rules.handle(command, self.state, context)
        finally:
            assert self.state == before, "decide must not change the state"
        self.records += records
        rules.fold(self.state, events := [event for event, _ in records])
        return events

    def id(self, who, command):
        return id_of(self.do(who, command)[-1])

    def later(self, seconds):
        self.now += timedelta(seconds=seconds)

    def ref(self, name):
        return current_ref(self.state, name)

    def begin(self, name):
        return self.do("worker", work.Begin(self.ref(name)))[0]

    def running(self, name):
        self.do("operator", spawn_command(name))
        self.do("worker", work.RecordPane(self.ref(name), self.begin(name).seq, Pane("%1", 100, 99)))
        self.do("worker", work.RecordReady(self.ref(name)))
        return self.ref(name)


def kinds(events):
    return [event.__struct_config__.tag for event in events]
