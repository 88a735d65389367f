"""`python -m tests.benchmarks.subscriptions`: subscriptions and the feed, on a small team and a large one."""

import itertools
import socket
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack

import psutil

from sisobus.domain.subscriptions.commands import AckEvents, CreateSubscription, ListSubscriptions, TakeEvents
from tests.support.installation import Installation


def milliseconds(work: Callable[[], object], times: int = 1) -> float:
    took = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        took.append(time.perf_counter() - began)
    return round(statistics.median(took) * 1000, 1)


def measure(site: Installation, events: int) -> dict[str, float]:
    bus = site.client(team := f"t{events}", timeout=120)
    bus.new_team(team)
    names = [bus.add_agent(f"a{n}").name for n in range(4)]
    for name in itertools.islice(itertools.cycle(names), events // 1000):
        bus.send_many([(name, "x" * 200)] * 1000)
    token, port = bus.create_token(team, "read").token, int(bus.info().url.rpartition(":")[2])
    hub, found = psutil.Process(*site.pids("hub")), {}

    def request(line: str, body: str = "") -> socket.socket:
        line += f" HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {token}\r\nContent-Length: {len(body)}"
        reader = socket.create_connection(("127.0.0.1", port))
        reader.sendall(f"{line}\r\n\r\n{body}".encode())
        return reader

    def read_feed() -> None:
        last = b"id: %d-" % bus.status().seq
        with request(f"GET /v1/events?team={team}") as reader, reader.makefile("rb") as lines:
            next(line for line in lines if line.startswith(last))

    def send() -> None:
        bus.send("zero", "hello")

    bus.call(CreateSubscription("all", since="beginning"))
    found["first list"] = milliseconds(lambda: bus.call(ListSubscriptions()))
    found["later list"] = milliseconds(lambda: bus.call(ListSubscriptions()), 9)
    found["take 100 and ack"] = milliseconds(
        lambda: bus.call(AckEvents("all", [one.id for one in bus.call(TakeEvents("all"))])), 9
    )
    bus.call(CreateSubscription("none", "message", "zero", "beginning", team))
    found["first take that finds nothing"] = milliseconds(lambda: bus.call(TakeEvents("none")))
    found["later take that finds nothing"] = milliseconds(lambda: bus.call(TakeEvents("none")), 9)
    found["the whole feed"] = milliseconds(read_feed)
    found["send"] = milliseconds(send, 300)
    bus.call(CreateSubscription("idle", "task", consumer=team))
    with ExitStack() as readers:
        for _ in range(20):
            readers.enter_context(request(f"GET /v1/events?team={team}&since=now"))
            readers.enter_context(request("POST /v1/subscription/take", f'{{"team":"{team}","name":"idle","wait":99}}'))
        found["send, with 20 feeds and 20 waiting takes"] = milliseconds(send, 300)
    with ExitStack() as readers:
        before = hub.memory_info().rss
        for _ in range(20):
            readers.enter_context(request(f"GET /v1/events?team={team}"))
        found["send, as 20 feeds start from event 1"] = milliseconds(send, 9)
        while hub.cpu_percent(2) > 2:  # Until their sockets are full.
            pass
        found["MB for 20 stalled feeds"] = round((hub.memory_info().rss - before) / 1e6)
        found["send, with those stalled"] = milliseconds(send, 300)
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Installation(folder) as installation:
        installation.json("up")
        small, large = measure(installation, 1000), measure(installation, 200_000)
    for row in small:
        print(f"| {row} | {small[row]} | {large[row]} |")
