"""One run: set the team to work, strike, let it finish, and judge."""

import json
import os
import shutil
import sys
import time
from contextlib import suppress
from dataclasses import asdict

import redis

from tests.chaos import evidence, figures, schedule
from tests.chaos.checker import Violation, check
from tests.chaos.workload import TEAMS, Workload

START_SECONDS = 120
REVIVE_SECONDS = 3
"""A quick timer. The product's own would run `tick` once a minute, and the run would be mostly waiting."""


class Journal:
    """Lines of JSON from many threads."""

    def __init__(self, path):
        self._path, self._file = path, os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def __call__(self, row):
        os.write(self._file, json.dumps(row).encode() + b"\n")

    def rows(self):
        return evidence.rows(self._path.read_bytes())


class Run:
    def __init__(self, site, folder, seed, patience):
        self._site, self._folder, self._seed, self._patience = site, folder, seed, patience
        self._faults, self._recoveries = Journal(folder / "faults.jsonl"), []
        self._work = Workload(site, folder, seed, Journal(folder / "told.jsonl"))

    def _until(self, test, pause=0.05, seconds=None):
        began = revived = time.monotonic()
        while not (value := test()) and time.monotonic() - began < (seconds or self._patience):
            if time.monotonic() - revived > REVIVE_SECONDS:
                self._site.revive()
                revived = time.monotonic()
            time.sleep(pause)
        return value

    def _delivers(self):
        """Whether a new message gets all the way into a pane."""
        id = self._until(self._work.probe, 0.1)
        return id and self._until(lambda: self._work.has_typed(id))

    def _strike(self, kinds, faults):
        self._work.start()
        if not self._until(self._work.has_started, seconds=START_SECONDS):
            return [Violation("stuck", "the agents did not get their first mail, with no fault yet")]
        said = 0
        for hits, recover in schedule.rounds(self._site, kinds, self._seed, faults, self._faults):
            began = time.monotonic()
            if recover or hits >= faults:
                if not self._delivers():
                    return [Violation("stuck", f"no mail reached a pane for {self._patience} s after fault {hits}")]
                self._recoveries.append(time.monotonic() - began)
            if hits // 50 > said:
                said = hits // 50
                print(f"{hits} faults", file=sys.stderr)
        return []

    def _gather(self):
        with suppress(redis.RedisError, FileNotFoundError), self._site.redis() as server:
            return evidence.gather(self._folder, server, self._site.archive, TEAMS)
        return None

    def _drain(self):
        """The evidence once all mail has arrived, or as it stands when that has taken too long."""
        self._work.quiet.set()
        self._until(self._work.is_quiet)
        found = None

        def has_arrived():
            nonlocal found
            found = self._gather() or found
            return found and not any(violation.kind == "undelivered" for violation in check(found))

        self._until(has_arrived, 0.5)
        self._work.over.set()
        assert found, "The log could not be read."
        return found

    def _replay(self, team):
        done = (self._site.leader() or self._site.hosts[0]).sisobus("--team", team, "replay")
        return json.loads(done.stdout) if done.stdout else {"error": done.stderr}

    def perform(self, kinds, faults):
        began = time.monotonic()
        violations = self._strike(kinds, faults)
        seconds = time.monotonic() - began
        if violations:
            self._patience = 5  # It has been waited for.
        found = self._drain()
        found.replays = {team: self._replay(team) for team in TEAMS}
        violations += check(found)
        counted = {"seed": self._seed, "seconds of faults": round(seconds)} | self._site.figures()
        counted |= figures.count(found, self._faults.rows(), self._recoveries)
        violations += [Violation("too little", what) for what in figures.shortfalls(counted)]
        violations += [Violation("client crashed", trace) for trace in self._work.crashes]
        self._keep(found)
        return counted, violations

    def _keep(self, found):
        """The disks go with the namespaces."""
        for team, entries in found.logs.items():
            (self._folder / f"{team}.jsonl").write_text("".join(json.dumps(asdict(one)) + "\n" for one in entries))
        for machine in self._site.machines:
            for path in machine.disk.glob("**/*.log"):
                shutil.copy(path, machine.folder)
