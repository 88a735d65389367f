"""A busy team and its neighbour. Each client writes down what it asked and what it was told."""

import itertools
import shlex
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from random import Random

from sisobus import Client, NotNow
from sisobus.domain.agents.commands import Close, Park, Resume, Spawn
from sisobus.domain.effects.commands import ListDeadLetters, RetryDeadLetter
from sisobus.domain.errors import Refused, SisobusError
from sisobus.domain.messages.commands import Ack, ReadInbox, Send, SendMany
from sisobus.domain.tasks.commands import AddTask, ClaimTask, FinishTask
from sisobus.domain.teams.state import Limits, Manifest
from tests.chaos.evidence import read_lives
from tests.support import lookalike
from tests.support.installation import STAND_IN

SHOP, LAB = TEAMS = "shop", "lab"
PANES = {
    (SHOP, "typist"): "command",
    (SHOP, "sleeper"): "claude",
    (SHOP, "temp"): "command",
    (SHOP, "guest"): "claude",
    (SHOP, "mute"): "command",
    (SHOP, "listener"): "claude",
    (LAB, "zero"): "command",
}
TEMPORARY = {"temp": 0.15, "guest": 0.1, "mute": 0.01}
"""Who is closed now and then, and how likely that is at each look."""
SENDERS = ("steady1", "steady2", "hasty1", "hasty2", "batcher", "prober")
PULLERS = ("zero", "puller", "taker")
CLAIMERS = ("claimer1", "claimer2")


class _CountingClient(Client):
    posts = 0

    def post(self, *request):
        self.posts += 1
        return super().post(*request)


class Caller:
    """One thread's client."""

    def __init__(self, work, name, team=SHOP, token=None, timeout=10):
        self._work, self.name, self.team = work, name, team
        self.host, self.error = next(work.hosts), None
        self.random, self._numbers = Random(f"{work.seed} {team} {name}"), itertools.count(1)
        token = token or work.site.operator_token(self.host)
        self.bus = _CountingClient(team, token, home=self.host.folder / "door", timeout=timeout, autostart=False)

    def unique(self):
        return f"{self.team}.{self.name}.{next(self._numbers)}"

    def text(self):
        lines = self.random.choice((0, 0, 0, 0, 0, 0, 2, 60))
        return self.unique() + "\nwith more to say, in ünïcode ✓ and 'quotes' too;" * lines

    def ask(self, did, command, persist=True, **facts):
        """The result, or None. One who persists repeats the command under its key until it has an answer."""
        command.key = command.key or self.unique()
        row = {"client": self.name, "team": self.team, "did": did, "key": command.key, "began": time.monotonic()}
        before, result = self.bus.posts, None
        while "outcome" not in row:
            try:
                result = (self.bus.call if persist else self.bus.call_once)(command)
                row["outcome"] = "acknowledged"
            except NotNow as error:
                if not persist or self._work.over.wait(0.1):
                    row |= {"outcome": "unknown", "error": error.code}
            except SisobusError as error:
                row |= {"outcome": "refused" if isinstance(error, Refused) else "failed", "error": error.code}
                row["message"] = error.message
        self.error = row.get("error")
        if result is not None and did in ("send", "read"):
            found = result if isinstance(result, list) else [result]
            facts["ids"] = [one.id for one in found]
            facts.setdefault("texts", [getattr(one, "text", None) for one in found])
        elif result is not None and did == "add":
            facts["task"] = result.id
        if did != "read" or facts.get("ids") or row["outcome"] == "failed":
            self._work.note(row | facts | {"ended": time.monotonic(), "tries": self.bus.posts - before})
        return result

    def send(self, command, persist=True):
        pairs = command.messages if isinstance(command, SendMany) else [(command.to, command.text)]
        return self.ask("send", command, persist, to=[to for to, _ in pairs], texts=[text for _, text in pairs])


class Workload:
    def __init__(self, site, folder, seed, note):
        self.site, self.seed, self.note, self._panes = site, seed, note, folder / "panes"
        self.hosts = itertools.cycle(site.hosts)
        self.quiet, self.over = threading.Event(), threading.Event()
        """No new work is begun; and no old work is finished either."""
        self.crashes, self._makers, self._keepers = [], [], []
        operator = Caller(self, "founder").bus
        # The two roots write to each other without end, which would be cut off as a runaway exchange.
        manifest = Manifest(limits=Limits(wakeups=10_000, wakeup_minutes=0.01))
        for team in TEAMS:
            operator.new_team(team, manifest=manifest)
        names = [name for name in (*SENDERS, *PULLERS, *CLAIMERS) if name != "zero"]
        self._tokens = {name: operator.add_agent(name).token for name in names}
        self._tokens["zero"] = operator.agent_token("zero").token
        self._prober = self._agent("prober", timeout=2)

    def _agent(self, name, **how):
        return Caller(self, name, token=self._tokens[name], **how)

    def start(self):
        for (team, name), harness in PANES.items():
            self._loop(self._keepers, self.over, self._keep, Caller(self, f"keeper-{name}", team), name, harness)
        for name in PULLERS:
            self._loop(self._keepers, self.over, self._pull, self._agent(name))
        self._loop(self._keepers, self.over, self._retry_dead_letters, Caller(self, "mender"))
        for name in ("steady1", "steady2"):
            self._loop(self._makers, self.quiet, self._send, self._agent(name), True)
        for name in ("hasty1", "hasty2"):
            self._loop(self._makers, self.quiet, self._send, self._agent(name, timeout=0.3), False)
        self._loop(self._makers, self.quiet, self._send_batches, self._agent("batcher"))
        self._loop(self._makers, self.quiet, self._write_across, Caller(self, "envoy", token=self._tokens["zero"]), LAB)
        self._loop(self._makers, self.quiet, self._write_across, Caller(self, "envoy", LAB), SHOP)
        self._loop(self._makers, self.quiet, self._do_tasks, Caller(self, "planner"))

    def _loop(self, threads, stop, steps, *arguments):
        """Each of these yields how long to pause."""

        def run():
            try:
                for pause in steps(*arguments):
                    if stop.wait(pause):
                        return
            except Exception:  # noqa: BLE001 - it fails the run
                self.crashes.append(traceback.format_exc())

        threads.append(thread := threading.Thread(target=run, daemon=True))
        thread.start()

    def has_started(self):
        reached = {(life.team, life.agent) for life in read_lives(self._panes) if life.arrivals}
        return reached >= {(SHOP, "typist"), (SHOP, "listener"), (LAB, "zero")}

    def is_quiet(self):
        return not any(thread.is_alive() for thread in self._makers)

    def probe(self):
        """The id of a message to the typist, if one is taken just now."""
        stored = self._prober.send(Send("typist", self._prober.unique()), persist=False)
        return stored and stored.id

    def has_typed(self, id):
        with suppress(FileNotFoundError), (self._panes / SHOP / "typist" / "record.jsonl").open("rb") as record:
            record.seek(max(0, record.seek(0, 2) - (1 << 20)))
            return id.encode() in record.read()
        return False

    def _send(self, caller, persist):
        random, earlier = caller.random, []
        # The sleeper's mail comes in bursts, or it would never be idle enough to park.
        usual = ["typist", "typist", "typist", "listener", *TEMPORARY, *PULLERS]
        while True:
            to = random.choice(usual + ["sleeper"] * 3 * (time.monotonic() % 8 < 4))
            command = Send(to, caller.text(), urgent=to != "listener" and random.random() < 0.15)
            if caller.send(command, persist):
                earlier.append(command)
            if persist and earlier and random.random() < 0.05:  # Its key may be in the archive by now.
                caller.send(random.choice(earlier), persist)
            yield random.uniform(0.02, 0.3)

    def _send_batches(self, caller):
        random = caller.random
        while True:
            pairs = [(random.choice(("typist", *PULLERS)), caller.text()) for _ in range(random.randint(2, 20))]
            caller.send(SendMany(pairs), persist=random.random() < 0.5)
            yield random.uniform(0.2, 1.2)

    def _write_across(self, caller, other):
        """A root in a pane has a new token with each life."""
        issuer = Caller(self, "issuer", caller.team)
        caller.error = "bad_token" if caller.team == LAB else None
        while True:
            with suppress(NotNow):
                if caller.error == "bad_token" and caller.team == LAB:
                    caller.bus.token = issuer.bus.agent_token("zero").token
                    caller.bus.close()
                caller.send(Send(f"{other}/zero", caller.text(), urgent=caller.random.random() < 0.15))
            yield caller.random.uniform(0.1, 0.8)

    def _pull(self, caller):
        take = caller.name == "taker"
        while True:
            mail = caller.ask("read", ReadInbox(wait=1, limit=200, take=take, hide_for=2), persist=take, take=take)
            if mail and caller.random.random() < 0.9:  # The rest is read again.
                ids = [message.id for message in mail]
                caller.ask("ack", Ack(ids), persist=caller.random.random() < 0.5, ids=ids)
            yield 0.2

    def _do_tasks(self, planner):
        claimers = [self._agent(name) for name in CLAIMERS]

        def work_on(claimer, id):
            if claimer.ask("claim", ClaimTask(id), task=id):
                claimer.ask("finish", FinishTask(id), task=id)

        while True:
            if task := planner.ask("add", AddTask(planner.unique())):
                racing = [threading.Thread(target=work_on, args=(one, task.id), daemon=True) for one in claimers]
                for thread in racing:
                    thread.start()
                for thread in racing:
                    thread.join()
            yield planner.random.uniform(0.3, 1.2)

    def _spawn(self, team, name, harness, host):
        folder = self._panes / team / name
        folder.mkdir(parents=True, exist_ok=True)
        clock = ["/usr/bin/env", *[f"{variable}={value}" for variable, value in host.clock_env.items()]]
        first = [*clock, sys.executable, "-I", "-S", str(Path(__file__).with_name("pane.py"))]
        where = {"cwd": str(folder), "home": str(folder), **self.site.placement(host)}
        if harness == "command":
            program = [*first, "record.jsonl", sys.executable, STAND_IN, "record.jsonl"]
            program += ["--ack"] * (name != "mute")  # All of that one's mail is owed again to its next life.
            return Spawn(name, harness, program, path=host.env["PATH"], **where)
        if not (script := host.bin / "claude").exists():
            program = [*first, str(lookalike.TRANSCRIPT), sys.executable, "-I", "-S", lookalike.__file__]
            (draft := script.with_name(name)).write_text(f"#!/bin/sh\nexec {shlex.join(program)}\n")
            draft.chmod(0o755)
            draft.replace(script)
        return Spawn(name, harness, path=host.env["PATH"], **where)

    def _keep(self, caller, name, harness):
        """As an operator would: start the agent when it is gone, and now and then close it or park it."""
        random, host = caller.random, caller.host
        while True:
            try:
                state = next((agent.state for agent in caller.bus.status().agents if agent.name == name), None)
            except NotNow:
                state = "unknown"
            restless = state == "running" and not self.quiet.is_set()
            if state is None and name in TEMPORARY:
                host = random.choice(self.site.hosts)
            resume = harness == "claude" and (state == "gone" or (state == "parked" and random.random() < 0.1))
            if resume and caller.ask("resume", Resume(name), agent=name):
                pass
            elif state not in ("unknown", "starting", "running", "parking", "parked", "closing"):
                caller.ask("spawn", self._spawn(caller.team, name, harness, host), random.random() < 0.7, agent=name)
            elif restless and random.random() < TEMPORARY.get(name, 0):
                caller.ask("close", Close(name), random.random() < 0.7, agent=name)
            elif restless and name == "sleeper" and time.monotonic() % 8 > 5:
                caller.ask("park", Park(name), agent=name)
            yield 0.4

    def _retry_dead_letters(self, caller):
        while True:
            for team in TEAMS:
                with suppress(NotNow):
                    for letter in caller.bus.call(ListDeadLetters(team=team)):
                        caller.ask("retry", RetryDeadLetter(letter.id, team=team), reason=letter.reason)
            yield 2
