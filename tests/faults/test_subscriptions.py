import json
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from sisobus import NotNow
from sisobus.domain.subscriptions.commands import CreateSubscription, ListSubscriptions
from tests.support.waiting import until

CONSUMER = """
import os, sys, time
from contextlib import suppress
from sisobus import Client, NotNow
from sisobus.domain.subscriptions.commands import AckEvents, TakeEvents

bus, record = Client(timeout=float(sys.argv[2])), os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND)
while True:
    with suppress(NotNow):
        taken = bus.call(TakeEvents("ci", wait=5, limit=7, hide_for=1))
        for one in taken:
            if sys.argv[3] == "hang":
                print(one.id, flush=True)
                time.sleep(600)
            os.write(record, f"{one.id}\\n".encode())
        bus.call(AckEvents("ci", [one.id for one in taken]))
"""
VICTIMS = [["hub"], ["redis"], ["hub", "redis"], ["hub"], ["redis"]]


def test_competing_consumers_skip_nothing_while_they_the_hub_and_redis_are_killed(own, new_team, tmp_path):
    team, chance, stop = new_team(own), random.Random(7), threading.Event()
    team.operator.call(CreateSubscription("ci", type="report", max_deliveries=1000))
    env = own.env | {"SISOBUS_TEAM": team.name, "SISOBUS_TOKEN": team.operator.create_token("ci", "read").token}
    (record := tmp_path / "handled").touch()
    consumers = []

    def start(timeout, manner="work"):
        command = [sys.executable, "-c", CONSUMER, record, str(timeout), manner]
        consumers.append(subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True))
        return consumers[-1]

    def end(consumer):
        consumers.remove(consumer)
        consumer.kill()
        consumer.communicate()

    def handled():
        return record.read_text().split()

    def keep_reporting():
        while not stop.wait(0.01):
            with suppress(NotNow):
                team.ada.report("News.")
                team.lin.send("ada", "Not wanted.")

    with ThreadPoolExecutor() as pool:
        reporting = pool.submit(keep_reporting)
        try:
            dropped = start(30, "hang").stdout.readline().strip()  # So one at least is sure to die holding events.
            for timeout in (30, 30, 0.3):  # The last gives up quickly, which leaves takes with an unknown outcome.
                start(timeout)
            for victims in chance.sample(VICTIMS, len(VICTIMS)):
                end(consumers[0])
                start(chance.choice([30, 0.3]))
                own.kill(*victims)
                enough = len(handled()) + 40
                until(lambda enough=enough: len(handled()) > enough, 60)
            stop.set()
            reporting.result()
            until(lambda: team.operator.call(ListSubscriptions())[0].lag == 0, 60)
        finally:
            stop.set()
            for consumer in consumers[:]:
                end(consumer)

    # Read with a plain Redis client, so that the product does not vouch for itself.
    log = [json.loads(fields[b"event"]) for _, fields in own.redis().xrange(f"sisobus:{{{team.name}}}:log")]
    reports = {f"m{event['seq']}-{event['commit']}" for event in log if event["type"] == "report.published"}
    assert set(handled()) == reports and dropped in reports
    assert team.json("replay")["matched"]
