"""Deploys the staged copy that the state says is owed, and proves that it is live."""

import shutil
from datetime import UTC, datetime, timedelta

from sisobus.config.files import try_lock
from sisobus.domain.command import Write
from sisobus.domain.errors import NotNow, Refused, SisobusError
from sisobus.domain.mirrors import Reflected
from sisobus.domain.publishing import commands
from sisobus.domain.publishing.state import Order
from sisobus.publishing.account import Account
from sisobus.publishing.copies import Shelf, digest_of, hashes_in
from sisobus.publishing.live import Proof
from sisobus.publishing.project import live_url
from sisobus.publishing.web import Setback
from sisobus.publishing.wrangler import Wrangler
from sisobus.transcripts.outgoing import redactor
from sisobus_workers.panes import processes
from sisobus_workers.site import Site

HUB_SECONDS = 5
MOST_ATTEMPTS = 6
LIFETIME = timedelta(hours=24)
"""A hub that comes back after longer must not put old files over whatever was deployed by other means."""


class _Interrupted(Exception):
    """The order is over, or the hub cannot say. Either way this attempt has no outcome."""


class _Attempt:
    def __init__(self, site: Site, team: str, order: Order, tag: str) -> None:
        self._home, self._team, self._order, self._tag = site.home, team, order, tag
        self._bus, self._shelf = site.bus(team, HUB_SECONDS), Shelf(site.home, team)

    def run(self) -> None:
        order = self._order
        try:
            self._record(commands.RecordLive(order.seq, self._publish()))
        except Refused as error:
            self._record(commands.FailPublish(order.seq, error.code, error.message))
        except (Setback, OSError) as error:
            if order.attempts + 1 < MOST_ATTEMPTS:
                raise NotNow("publish_delayed", str(error)) from error
            self._record(commands.FailPublish(order.seq, "gave_up", f"Gave up after {MOST_ATTEMPTS} attempts. {error}"))

    def _publish(self) -> str:
        order, page = self._order, self._order.front_page
        if order.attempts >= MOST_ATTEMPTS:
            raise Refused("gave_up", f"Gave up after {MOST_ATTEMPTS} attempts, the last cut short. See the hub's log.")
        if datetime.now(UTC) - order.at > LIFETIME:
            raise Refused("expired", "It was asked for over a day ago, and not finished. Publish again.")
        self._record(commands.AttemptPublish(order.seq))
        copy = self._shelf.copies / order.copy.name
        if digest_of(hashes := hashes_in(copy)) != order.copy.digest:
            raise Refused("copy_changed", f"The checked copy, {copy}, has changed or is gone. Publish again.")
        account, proof = Account(self._home, self._team), Proof(hashes, self._go_on)
        url, deployment = live_url(account, page), order.deployment
        if deployment is None:
            if order.attempts and proof.is_live(url):
                return url
            wrangler = Wrangler(page, order.path, self._shelf.copies, redactor(self._home, self._team))
            deployment = wrangler.deploy(copy, account, self._tag, self._go_on)
            self._record(commands.RecordDeployment(order.seq, deployment))
        proof.wait(deployment, url, page.live_seconds)
        return url

    def _record(self, step: Write[None]) -> None:
        try:
            self._bus.call(step)
        except SisobusError as error:
            raise _Interrupted from error

    def _go_on(self) -> None:
        try:
            owed = self._bus.call(commands.ShowOrder())
        except SisobusError as error:
            raise _Interrupted from error
        if owed is None or owed.seq != self._order.seq:
            raise _Interrupted


def reflect(site: Site, team: str, asked: bool) -> Reflected:
    # wrangler dies with its worker. This is for one whose watcher was killed in the same moment.
    processes.kill({}, tag := site.tag(team, "+publish", ""))
    bus, shelf = site.bus(team, HUB_SECONDS), Shelf(site.home, team)
    if order := bus.call(commands.ShowOrder()):
        try:
            _Attempt(site, team, order, tag).run()
        except _Interrupted:
            return Reflected(pause=0.2, more=True)
    with try_lock(shelf.lock) as held:
        if not held:
            return Reflected(pause=1, more=True)
        owed = bus.call(commands.ShowOrder())
        for copy in shelf.copies.iterdir():
            if not owed or copy.name != owed.copy.name:
                shutil.rmtree(copy, ignore_errors=True)
    return Reflected()
