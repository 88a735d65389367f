"""`python -m tests.benchmarks.links tls` or `ssh`: mail between two linked installations on loopback."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.support.linked import Pair


def spread(seconds):
    return f"median {median(seconds) * 1e3:.0f} ms, worst {max(seconds) * 1e3:.0f} ms"


def latency(sender, receiver, address):
    took = []
    for _ in range(40):
        began = time.perf_counter()
        sender.zero.send(address, "x" * 200)
        [message] = receiver.zero.inbox(wait=20)
        took.append(time.perf_counter() - began)
        receiver.zero.ack(message.id)
        time.sleep(0.05)
    print(f"To {address}, from a team of {sender.operator.status().seq:,} events: {spread(took)}")


def backlog(sender, receiver, address):
    began, took = time.perf_counter(), []
    sender.zero.send_many([(address, "z" * 200)] * 10_000)
    while sender.link().backlog:
        sent = time.perf_counter()
        receiver.operator.send("ada", "Meanwhile.")
        took.append(time.perf_counter() - sent)
        time.sleep(0.02)
    print(f"10,000 to {address}: {time.perf_counter() - began:.1f} s. Sends there meanwhile: {spread(took)}")


def main(over):
    with tempfile.TemporaryDirectory() as folder, Pair(Path(folder), over) as pair:
        ways = (pair.laptop, pair.server, "labs/zero@server"), (pair.server, pair.laptop, "top/zero@laptop")
        for way in ways:
            latency(*way)
        for operator in (pair.laptop.operator, pair.server.operator):
            operator.add_agent("ada")
            for _ in range(10):
                operator.ack(*[one.id for one in operator.send_many([("ada", "y" * 100)] * 10_000)])
        for measure in (latency, backlog):
            for way in ways:
                measure(*way)


if __name__ == "__main__":
    main(sys.argv[1])
