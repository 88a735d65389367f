"""The domain with no I/O: commands go in, events come out and are folded."""

from datetime import UTC, datetime, timedelta

import pytest

from sisobus.config.manifest import TeamFiles
from sisobus.domain import rules
from sisobus.domain.agents.commands import AddAgent, Spawn
from sisobus.domain.agents.state import Conversation, Pane
from sisobus.domain.command import Caller
from sisobus.domain.effects import work
from sisobus.domain.effects.owed import current_ref
from sisobus.domain.errors import Refused
from sisobus.domain.ids import id_of
from sisobus.domain.intents.commands import AddIntent, Say
from sisobus.domain.jobs.commands import Brief, Handoff
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import WORKER
from sisobus.domain.registry import QUERIES, Context
from sisobus.domain.state import State
from sisobus.domain.tasks.commands import AddTask
from sisobus.domain.teams.commands import ApplyManifest, FoundTeam
from sisobus.domain.teams.state import Surroundings
from sisobus.domain.turns.state import Stop
from sisobus.domain.usage.commands import Metered, RecordUsage
from sisobus.domain.usage.spend import NANOS, Spend

PANE = Pane("%1", "@1", 100, 99, "boot-1", 100)


ARM_JOB = (
    "INPUT: a.txt\nDO: Count its lines.\nDO NOT: Change it.\nOUTPUT: A number.\nCHECK: wc -l\nRETURN: It.\nSTOP: Then."
)


def manifest(text, place=None, path="/srv/team.yaml"):
    return TeamFiles(text, path).manifest(place)


def done(text="Done.", **more):
    return Handoff(text, "I saw it.", "Nothing.", **more)


def spawn_command(name, harness="command", **more):
    return Spawn(name, harness, ["agent"] if harness == "command" else (), "/srv/shop", "/home/dev", "/bin", **more)


class World:
    """Team `labs`, with `zero`, an owner `ada` and her arm `lin`."""

    def __init__(self, settings=None, team="labs"):
        self.state, self.records, self.now = State(team), [], datetime(2027, 1, 1, 9, tzinfo=UTC)
        self.do("operator", FoundTeam(surroundings=Surroundings("/home/op", "/usr/bin", 0o022)))
        self.do("operator", AddAgent("ada"))
        self.do("operator", AddAgent("lin", "arm", "ada"))
        if settings:
            self.apply(settings)

    def context(self, who):
        role = self.state.agents[who].role if who in self.state.agents else who.partition("/")[0]
        past, bodies = ({event.seq: pair[nth] for pair in self.records for event in pair[:1]} for nth in (0, 1))
        seq = self.state.seq
        return Context(
            Caller(WORKER if who == "worker" else who, role),
            self.now,
            f"c0ffee{seq:08x}",
            f"hash{seq}",
            ("labs", "ops"),
            past,
            3,
            bodies,
            "/data",
        )

    def do(self, who, command):
        """The command's own events. What follows from them is left in `followed`."""
        if isinstance(command, AddIntent):
            command = Say(command.text)  # As the hub does.
        context, before = self.context(who), rules.digest(self.state)
        context.marked = {mark: self.marked(mark) for mark in command.marks()}
        try:
            records = rules.handle(command, self.state, context)
        finally:
            assert rules.digest(self.state) == before, "decide must not change the state"
        events = [event for event, _ in records]
        followed = rules.apply(events, self.state, context)
        self.records += records + followed
        self.followed = [event for event, _ in followed]
        return events

    def marked(self, mark):
        return [event.seq for event, _ in self.records if mark in event.marks()]

    def spend(self, name, usd=0.0, context=None, unpriced=0, key=None, output=1):
        """One request in the agent's conversation."""
        spend = Spend(
            1, input=unpriced or 10, output=0 if unpriced else output, nanos=round(usd * NANOS), unpriced=unpriced
        )
        joined = max(joined for joined, meter in self.state.usage.meters.items() if meter.agent == name)
        request = Metered(key or f"request {self.state.seq}", "qwen" if unpriced else "opus", self.now, spend)
        return self.do("worker", RecordUsage(f"{joined} s1", [request], context))

    def ask(self, who, query):
        rules.authorise((context := self.context(who)).caller, query)
        return QUERIES[type(query)](query, self.state, context)

    def refusal(self, who, command):
        with pytest.raises(Refused) as refused:
            self.do(who, command)
        return refused.value

    def apply(self, text):
        return self.do("operator", ApplyManifest(manifest(text)))

    def body(self, event):
        return self.records[event.seq - 1][1].decode()

    def mail(self, name):
        return [self.body(mail) for mail in unread(self.state, name).values()]

    def wakers(self, name):
        return [self.body(mail) for mail in unread(self.state, name).values() if mail.wakes()]

    def task(self, title="Build it", who="operator", **more):
        return self.do(who, AddTask(title, **more))[0].task

    def standing(self, id):
        task = self.state.board.open[id]
        return task.status, task.assignee

    def brief(self, to, text="Build it.", who="operator", **more):
        return self.do(who, Brief(to, text, **more))[-2].job

    def answer(self, name, reply="Noted.", marker="stop 1"):
        return self.do("worker", work.RecordAnswer(self.ref(name), marker, reply))

    def step(self, task, **result):
        return self.do("worker", work.RecordStep(self.ref(f"@{task}"), work.StepResult(**result)))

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
