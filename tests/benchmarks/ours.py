"""sisobus with its default settings. One agent sends, with its own token, to the others."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from statistics import median

from sisobus.client.attempts import new_key
from sisobus.operations.replay import replay as replay_log
from tests.benchmarks import load, work
from tests.benchmarks.pane import Pane
from tests.benchmarks.work import TEXT, expect, timed
from tests.support.installation import Installation

TEAM = "bench"


class Team:
    def __init__(self, installation):
        self.installation, self._numbers = installation, count()
        installation.json("team", "new", TEAM)
        self.operator = installation.client(TEAM, autostart=False)
        _, self.sender = self.agent()

    def agent(self):
        added = self.operator.add_agent(f"agent-{next(self._numbers)}")
        return added.name, self.installation.client(TEAM, added.token, autostart=False)

    def unread(self, name):
        return next(agent.unread for agent in self.operator.status().agents if agent.name == name)

    def fill(self, name, messages):
        batch = [(name, TEXT)] * work.BATCH
        for _ in range(messages // work.BATCH):
            self.sender.send_many(batch)


@contextmanager
def started(place):
    with Installation(place.folder) as installation:
        yield Team(installation)


def _cli(place, bus, *words):
    return place.run("sisobus", "--json", *words, SISOBUS_HOME=bus.home.path, SISOBUS_TOKEN=bus.token)


@contextmanager
def send(place, clients, messages):
    def measure(messages=messages):
        name, _ = team.agent()
        bodies = (json.dumps({"to": name, "text": TEXT, "team": TEAM, "key": new_key()}) for _ in range(messages))
        requests = [load.post("/v1/send", body.encode(), team.sender.token) for body in bodies]
        rate, answers = load.drive(team.operator.info().socket, requests, clients)
        expect("distinct ids", len({json.loads(answer)["id"] for answer in answers}), messages)
        expect("messages stored", team.unread(name), messages)
        return rate

    with started(place) as team:
        measure(100)
        yield measure


@contextmanager
def batches(place):
    def measure(messages=work.BATCH * work.BATCHES):
        name, _ = team.agent()
        seconds, _ = timed(team.fill, name, messages)
        expect("messages stored", team.unread(name), messages)
        return messages / seconds

    with started(place) as team:
        measure(work.BATCH)
        yield measure


@contextmanager
def replay(place):
    def measure():
        seconds, replayed = timed(replay_log, team.operator)
        expect("events replayed", replayed.events, team.operator.status().seq)
        expect("the digest is the hub's", replayed.matched, True)
        expect("inboxes", [team.unread(name) for name in names], [work.REPLAY_MESSAGES] * work.REPLAY_INBOXES)
        return replayed.events / seconds

    with started(place) as team:
        names = [team.agent()[0] for _ in range(work.REPLAY_INBOXES)]
        for name in names:
            team.fill(name, work.REPLAY_MESSAGES)
        yield measure


@contextmanager
def wake(place):
    def consume():
        return reader.inbox(wait=10), time.perf_counter()

    def once():
        waiting = consumer.submit(consume)
        time.sleep(work.SETTLE_SECONDS)
        began = time.perf_counter()
        stored = team.sender.send(name, TEXT)
        mail, arrived = waiting.result()
        expect("mail", [(message.id, message.text) for message in mail], [(stored.id, TEXT)])
        reader.ack(stored.id)
        return arrived - began

    with started(place) as team, ThreadPoolExecutor(1) as consumer:
        name, reader = team.agent()
        once()
        yield lambda: median(once() for _ in range(work.SAMPLES))


@contextmanager
def inbox(place, cli):
    def once():
        seconds, mail = timed(_cli, place, reader, "inbox") if cli else timed(reader.inbox)
        texts = [message["text"] for message in json.loads(mail)] if cli else [message.text for message in mail]
        expect("messages read", texts.count(TEXT), work.INBOX)
        return seconds

    with started(place) as team:
        name, reader = team.agent()
        team.fill(name, work.INBOX)
        once()
        yield lambda: median(once() for _ in range(work.SAMPLES))


@contextmanager
def cli_send(place):
    def measure():
        name, _ = team.agent()
        seconds = median(timed(_cli, place, team.sender, "send", name, TEXT)[0] for _ in range(work.SAMPLES))
        expect("messages stored", team.unread(name), work.SAMPLES)
        return seconds

    with started(place) as team:
        _cli(place, team.sender, "send", "zero", TEXT)
        work.expect_bytecode("sisobus.cli.messages")
        yield measure


@contextmanager
def to_pane(place, burst):
    pane = Pane(place)
    with started(place) as team:
        team.operator.spawn("stand-in", "command", pane.command, str(place.folder))
        yield pane.measure(lambda text: team.sender.send("stand-in", text), burst)
