"""The domain with no I/O: commands go in, events come out and are folded."""

import copy
from datetime import UTC, datetime, timedelta

from sisobus.domain import rules
from sisobus.domain.agents.commands import AddAgent, Spawn
from sisobus.domain.agents.state import Conversation, Pane
from sisobus.domain.command import Caller
from sisobus.domain.effects import work
from sisobus.domain.effects.owed import current_ref
from sisobus.domain.ids import id_of
from sisobus.domain.registry import Context
from sisobus.domain.state import State
from sisobus.domain.teams.commands import FoundTeam
from sisobus.domain.teams.state import Surroundings
from sisobus.domain.turns.state import Stop

PANE = Pane("%1", "@1", 100, 99, "boot-1", 100)


def spawn_command(name, harness="command", **more):
    return Spawn(name, harness, ["agent"] if harness == "command" else (), "/srv/shop", "/home/dev", "/bin", **more)


class World:
    """Team `labs`, with `zero`, an owner `ada` and her arm `lin`."""

    def __init__(self):
        self.state, self.records, self.now = State("labs"), [], datetime(2027, 1, 1, 9, tzinfo=UTC)
        self.do("operator", FoundTeam(surroundings=Surroundings("/home/op", "/usr/bin", 0o022)))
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

    def running(self, name, harness="command", **more):
        self.do("operator", spawn_command(name, harness, **more))
        return self.started(name)

    def started(self, name):
        self.do("worker", work.RecordPane(self.ref(name), PANE))
        self.do("worker", work.RecordReady(self.ref(name), Conversation("s1", "/home/dev/s1.jsonl")))
        return self.ref(name)

    def hand_over(self, name, channel="socket"):
        attempt = self.begin(name)
        self.do("worker", work.RecordSent(self.ref(name), attempt.seq, channel, True))
        return attempt.messages

    def take_a_turn(self, name):
        """Its waiting mail is handed over, and it is seen to use that."""
        ids = [id_of(self.records[seq - 1][0]) for seq in self.hand_over(name)]
        self.do("worker", work.RecordReceipt(self.ref(name), ids))

    def stop(self, name, marker, how="idle"):
        answering = self.state.turns[name].answering
        return self.do("worker", work.RecordStop(self.ref(name), answering, Stop(how, marker), "A detail."))

    def park(self, name, marker="at rest"):
        self.do("worker", work.BeginPark(self.ref(name), marker))
        self.do("worker", work.RecordEnded(self.ref(name), self.begin(name).seq))


def kinds(events):
    return [event.__struct_config__.tag for event in events]
