import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from sisobus import NotNow
from tests.support.waiting import until

VICTIMS = [["hub"], ["worker"], ["redis"], ["hub", "redis"], ["redis", "worker"], ["hub", "worker", "redis"]]


def test_twenty_senders_lose_nothing_while_the_hub_workers_and_redis_are_killed(own, new_team):
    team = new_team(own)
    zero = team.stand_in("zero")
    tokens = {f"s{n}": team.operator.add_agent(f"s{n}").token for n in range(20)}
    acknowledged, stop = {name: [] for name in tokens}, threading.Event()

    def keep_sending(name):
        # Half give up quickly and move on, so that sends with an unknown outcome are part of the run.
        bus, n = own.client(token=tokens[name], timeout=30 if int(name[1:]) % 2 else 0.3), 0
        while not stop.wait(0.02):
            text, n = f"{name} {n}", n + 1
            try:
                acknowledged[name].append((bus.send("zero", text).seq, text))
            except NotNow:
                continue

    with ThreadPoolExecutor(len(tokens)) as pool:
        senders = [pool.submit(keep_sending, name) for name in tokens]
        try:
            for victims in random.Random(7).sample(VICTIMS + VICTIMS[-2:], 8):
                own.kill(*victims)
                killed = time.monotonic()
                probe = team.ada.report("probe")
                until(lambda id=probe.id: id in zero.record.read_text() if zero.record.exists() else False)
                assert time.monotonic() - killed < 10, f"delivery was slow to resume after killing {victims}"
        finally:
            stop.set()
        for sender in senders:
            sender.result()

    # Read with a plain Redis client, so that the product does not vouch for itself.
    last = team.ada.report("probe")
    entries = own.redis().xrange(f"sisobus:{{{team.name}}}:log")
    assert [id for id, _ in entries] == [b"%d-0" % seq for seq in range(1, len(entries) + 1)]
    log = [(json.loads(fields[b"event"]), fields[b"body"].decode()) for _, fields in entries]
    sent = [(event["seq"], body) for event, body in log if event["type"] == "message.stored"]
    assert max(Counter(body for _, body in sent).values()) == 1
    for name, told in acknowledged.items():
        assert len(told) > 12 and set(told) <= set(sent), name
        assert told == sorted(told), name

    until(lambda: last.id in zero.ids())
    assert [text for text in zero.texts() if text != "probe"] == [body for _, body in sent]
    assert team.json("replay")["matched"]
