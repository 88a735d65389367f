"""What sisobus costs by being there: its memory, its idle CPU, and a long log."""

import json
import time
import urllib.request
from contextlib import contextmanager
from statistics import median

import psutil

from tests.benchmarks import work
from tests.benchmarks.ours import TEAM, started
from tests.benchmarks.work import TEXT, expect, timed
from tests.support.waiting import until

IDLE_AGENTS, IDLE_SECONDS = 50, 20
AGED = ("send", "status", "inbox", "scrape", "restart")


def _processes(team):
    return [psutil.Process(pid) for pid in team.installation.pids()]


@contextmanager
def memory(place):
    with started(place) as team:
        team.operator.spawn("stand-in", "command", ["cat"], str(place.folder))  # So the workers have all started.
        for _ in range(work.MCP_AGENTS):
            _, agent = team.agent()
            _, answer = agent.post("/mcp/stdio", json.dumps(work.LIST_TOOLS).encode(), 60)
            expect("it is offered tools", b'"report"' in answer, True)
        yield lambda: work.megabytes(_processes(team))


@contextmanager
def idle(place):
    def used():
        return sum(sum(process.cpu_times()[:4]) for process in processes)

    def measure():
        seq, before = team.operator.status().seq, used()
        time.sleep(IDLE_SECONDS)
        return {"CPU": (used() - before) * 100 / IDLE_SECONDS, "events": team.operator.status().seq - seq}

    with started(place) as team:
        team.installation.json("team", "apply", "-", stdin=b"limits: {agents: 60}\n")
        for number in range(IDLE_AGENTS):
            team.operator.spawn(f"idle-{number}", "command", ["cat"], str(place.folder))
        processes = _processes(team)
        time.sleep(work.SETTLE_SECONDS)
        yield measure


@contextmanager
def aged(place, events):
    """Its mail has been read, but for 100 messages. Old events are archived as they would be."""

    def scrape():
        asking = urllib.request.Request(f"{url}/metrics", headers={"Authorization": f"Bearer {token}"})
        with urllib.request.urlopen(asking) as answer:
            expect("a scrape", f'team="{TEAM}"' in answer.read().decode(), True)

    def restart():
        team.installation.json("down")
        return timed(place.run, "sisobus", "status", SISOBUS_HOME=team.installation.home.path)[0]

    def measure():
        took = {"restart": restart()}
        team.operator.screen("stand-in")  # The workers have started, and no longer compete.
        time.sleep(1)
        jobs = {"send": lambda: team.sender.send(other, TEXT), "status": team.operator.status}
        for what, job in (jobs | {"inbox": reader.inbox, "scrape": scrape}).items():
            took[what] = median(timed(job)[0] for _ in range(work.SAMPLES * 10))
        expect("unread", len(reader.inbox()), 100)
        return took

    with started(place) as team:
        (name, reader), (other, _) = team.agent(), team.agent()
        team.operator.spawn("stand-in", "command", ["cat"], str(place.folder))
        for _ in range(events // work.BATCH):
            reader.ack(*[one.id for one in team.sender.send_many([(name, TEXT)] * work.BATCH)])
        team.sender.send_many([(name, TEXT)] * 100)
        until(lambda: all(log.in_redis < 130_000 for log in team.operator.archive_status()), 600)
        url, token = team.operator.info().url, team.operator.create_token("bench", "metrics").token
        yield measure
