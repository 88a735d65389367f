"""A pass at Plane: poll if that is due, then take the items that are owed something, one at a time."""

import time

from sisobus.client.session import Session
from sisobus.config.team_env import credential
from sisobus.domain.errors import NotNow, Refused, SisobusError
from sisobus.domain.mirrors import Reflected
from sisobus.domain.plane import work
from sisobus.transcripts.outgoing import redactor
from sisobus_workers.plane import texts
from sisobus_workers.plane.chores import InFlight, Step
from sisobus_workers.plane.project import Project
from sisobus_workers.plane.watch import Watch
from sisobus_workers.plane.wire import Throttled, Wire
from sisobus_workers.site import Site

HUB_SECONDS = 10
PASS_SECONDS = 3
"""Then other teams have their turn."""
WAITING_SECONDS = 0.5
OUTAGE_SECONDS = 60
"""A shorter one is not put on the log."""
TOKEN = "PLANE_API_KEY"


class _Sync:
    def __init__(self, site: Site, team: str, setup: work.Project, token: str) -> None:
        self.identity = setup.tracker, setup.since, token
        self._site, self._team, self._bus = site, team, site.bus(team, HUB_SECONDS)
        self._wire = Wire(setup.tracker, token, site.home)
        self.project = Project(self._wire)
        self.watch = Watch(self.project, self._bus, setup.since)
        self._held: dict[str, float] = {}
        self.served = False
        """The last pass took a step, or found none to take. A reading alone does not show that Plane takes writes."""

    def run(self) -> Reflected:
        self.served = False
        try:
            return self._run()
        except Throttled as throttled:
            return Reflected(throttled.seconds, more=True)

    def _run(self) -> Reflected:
        tracker, watch, began = self._wire.tracker, self.watch, time.monotonic()
        if began - watch.polled >= tracker.poll_seconds:
            watch.poll()
        clean, began = redactor(self._site.home, self._team), time.monotonic()
        while (now := time.monotonic()) - began < PASS_SECONDS:
            self._held = {name: until for name, until in self._held.items() if until > now}
            check = watch.missing[-1] if watch.missing else None
            due = self._bus.call(work.NextChore(list(self._held), check))
            try:
                if due.chore:
                    Step(due.chore, self._bus, self._wire, self.project, watch, clean).take()
                    self.served = True
                elif not check:
                    self.served |= not due.waiting
                    return Reflected(WAITING_SECONDS * due.waiting, more=due.waiting)
            except InFlight:
                assert due.chore is not None
                self._held[due.chore.ref.agent] = now + tracker.timeout_seconds / 3
            except SisobusError:
                watch.missing = watch.missing[:-1] if check else watch.missing
                raise
            if check in watch.missing:
                watch.missing.remove(check)
        return Reflected(more=True)


_syncs: dict[str, _Sync] = {}
_failing_since: dict[str, float] = {}
_noted: dict[str, str] = {}
"""The code of the trouble that is on each team's log."""


def _sync_for(site: Site, team: str, setup: work.Project) -> _Sync:
    token = credential(site.home, team, TOKEN)
    if team not in _syncs or _syncs[team].identity != (setup.tracker, setup.since, token):
        _syncs[team] = _Sync(site, team, setup, token)
    return _syncs[team]


def _note_trouble(bus: Session, team: str, setup: work.Project, error: SisobusError) -> None:
    if error.code == "plane_refused":  # The project may have been deleted and made again, so it is looked up anew.
        _syncs.pop(team, None)
    elif team in _syncs:
        _syncs[team].watch.polled = -float("inf")  # The next pass reads first, so an outage uses up no attempts.
    lasting = time.monotonic() - _failing_since.setdefault(team, time.monotonic()) >= OUTAGE_SECONDS
    needs_someone = isinstance(error, Refused) and error.code not in ("plane_unavailable", "stale_attempt")
    varies = error.code in ("plane_unavailable", "plane_refused")  # In its words, from one request to the next.
    if (lasting or needs_someone) and not (setup.trouble and varies and _noted.get(team) == error.code):
        bus.call(work.RecordPlaneTrouble(error.message))
        _noted[team] = error.code


def reflect(site: Site, team: str, asked: bool) -> Reflected:
    bus = site.bus(team, HUB_SECONDS)
    if (setup := bus.call(work.ReadProject())) is None:
        return Reflected()
    try:
        sync = _sync_for(site, team, setup)
        if setup.found != (sync.project.id, setup.tracker.project):
            bus.call(work.RecordProject(setup.tracker, sync.project.id))
            return reflect(site, team, asked)
        if asked:
            sync.watch.sweep_next()
        reflected = sync.run()
    except Throttled as throttled:
        return Reflected(throttled.seconds, more=True)
    except SisobusError as error:
        _note_trouble(bus, team, setup, error)
        raise
    _failing_since.pop(team, None)
    if setup.trouble and sync.served:
        bus.call(work.RecordPlaneTrouble(""))
    return reflected


def read_item(site: Site, team: str, key: str) -> tuple[str, str]:
    setup = site.bus(team, HUB_SECONDS).call(work.ReadProject())
    try:
        found = _sync_for(site, team, setup).project.by_key(key) if setup else None
    except Throttled as throttled:
        wait = f"Plane's rate limit is used up. Try again in {throttled.seconds:.0f} s."
        raise NotNow("plane_unavailable", wait) from None
    if found is None:
        raise Refused("unknown_item", f"Plane has no {key}, or it is archived. Check the key.")
    return found["name"], texts.as_text(found["description_html"] or "")
