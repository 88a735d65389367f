"""The hub's worker processes: started with it, and replaced when they die."""

import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from sisobus.config.worker import WorkerSetup
from sisobus.domain.errands.commands import Lane
from sisobus.hub.queues import queue_name

logger = logging.getLogger(__name__)


class Workers:
    def __init__(self, lanes: Sequence[Lane]) -> None:
        self._lanes = dict[int | Lane, Lane](enumerate(lanes))
        self._setup: WorkerSetup | None = None
        self._slots: dict[int | Lane, tuple[str, subprocess.Popen[bytes]]] = {}

    def names(self) -> set[str]:
        return {name for name, process in self._slots.values() if process.poll() is None}

    def pids(self) -> list[int]:
        return [process.pid for _, process in self._slots.values() if process.poll() is None]

    def need(self, lane: Lane) -> None:
        """For a lane that most installations never use, and so should not spend memory on."""
        if lane not in self._lanes.values():
            self._lanes[lane] = lane
            self._fill()

    def release(self, lane: Lane) -> None:
        """End the worker that `need` started, if it did."""
        if self._lanes.pop(lane, None) and lane in self._slots:
            _end(self._slots.pop(lane)[1])

    def _fill(self) -> None:
        if self._setup is None:
            return
        for slot, lane in self._lanes.items():
            if slot in self._slots:
                name, process = self._slots[slot]
                if process.poll() is None:
                    continue
                logger.warning("Worker %s ended with status %s. Starting another.", name, process.returncode)
                _end(process)
            name = f"{lane}-{os.urandom(4).hex()}"
            # Its credentials go down a pipe, not a command line. The pipe closing tells it that the hub died.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sisobus_workers", queue_name(lane, self._setup.host), name],
                stdin=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
            )
            self._slots[slot] = name, process
            assert process.stdin is not None
            with suppress(BrokenPipeError):
                process.stdin.write(
                    msgspec.json.encode(
                        msgspec.structs.replace(self._setup, follows=lane == "slow", patient=lane == "patient")
                    )
                    + b"\n"
                )

    def run_with(self, setup: WorkerSetup) -> None:
        """All start anew after a failover, since one could wait on the old primary for minutes."""
        if setup != self._setup:
            self._setup = setup
            self.stop()
        self._fill()

    def kill(self, name: str) -> None:
        for known, process in self._slots.values():
            if known == name:
                process.kill()

    def stop(self) -> None:
        """At once: a job that is cut short is settled by the next one, as after any crash."""
        for _, process in self._slots.values():
            _end(process)
        self._slots.clear()


def _end(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()
