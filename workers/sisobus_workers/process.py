"""A worker process: its RQ loop, and the threads beside it."""

import logging
import os
import sys
import threading
import time
from contextlib import suppress

import msgspec
from redis import Redis
from rq.serializers import JSONSerializer
from rq.worker import SimpleWorker

from sisobus.client.autostart import start_hub
from sisobus.config.home import Home
from sisobus.config.worker import WorkerSetup
from sisobus.domain.errors import SisobusError
from sisobus_workers import jobs
from sisobus_workers.site import Site

REVIVE_AFTER_SECONDS = 2
"""Long enough that someone who is killing the whole installation gets to this worker first."""

logger = logging.getLogger("sisobus_workers")


class Worker(SimpleWorker):
    """Does not fork for each job, which would make a delivery four times as slow."""

    max_connection_wait_time = 1.0  # RQ would back off for up to a minute after Redis restarts.

    def subscribe(self) -> None:
        """RQ's remote control is not used: the hub owns this process."""


def outlive_the_hub_briefly(setup: WorkerSetup) -> None:
    """Our credential dies with the hub. Before leaving, start another, or waiting mail would sit there."""
    while os.read(0, 1024):
        pass
    try:
        if setup.revive_hub:
            time.sleep(REVIVE_AFTER_SECONDS)
            if os.path.isdir(setup.home):
                with suppress(SisobusError):
                    start_hub(Home(setup.home), logger.warning, even_if_down=False)
    finally:
        os._exit(0)


def follow(setup: WorkerSetup) -> None:
    from sisobus_workers.following.follower import Follower

    Follower(Site(setup)).run()


def main() -> None:
    queue, name = sys.argv[1:]
    logging.basicConfig(format=f"%(asctime)s worker {name}: %(message)s")
    setup = msgspec.json.decode(sys.stdin.buffer.readline(), type=WorkerSetup)
    jobs.configure(setup)
    threading.Thread(target=outlive_the_hub_briefly, args=(setup,), daemon=True).start()
    if setup.follows:
        threading.Thread(target=follow, args=(setup,), daemon=True).start()
    worker = Worker([queue], name, connection=Redis.from_url(setup.redis_url), serializer=JSONSerializer)
    worker.work(logging_level="WARNING")
