"""The side of a link that makes the calls. One pushes its mail as it comes; another waits for the peer's."""

import asyncio
import logging
import time
from typing import NoReturn

from sisobus.domain.errors import NotNow, Refused, SisobusError
from sisobus.domain.links.decide import link_named
from sisobus.domain.links.protocol import DIGEST_LINES, POLL_SECONDS, TEAMS, KeepDigest, Pull, Push, Receipt
from sisobus.domain.links.state import Link
from sisobus.domain.names import SYSTEM
from sisobus.hub import letters, wire
from sisobus.hub.bus import Bus
from sisobus.linking.contact import Contact
from sisobus.linking.peer import Peer, connect

logger = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 30
"""Shorter calls an absent peer more often; longer leaves its mail waiting when it is back."""
REFUSED_FACTOR = 20
"""Servers lock out an address whose logins keep failing."""
SLEPT_SECONDS = 10


async def until_mail(bus: Bus, link: str, seconds: float) -> None:
    await bus.waiting.until_touched(SYSTEM, f"@{link}", seconds)


class Calls:
    def __init__(self, bus: Bus, link: Link, contact: Contact) -> None:
        self._bus, self._link, self._contact = bus, link, contact
        self._pause = FIRST_PAUSE_SECONDS

    async def keep_up(self) -> None:
        """Until it is cancelled, or the hub stops."""
        while True:
            error = await self._until_trouble()
            if self._contact.lost(error):
                logger.warning("Link %s: %s", self._link.name, self._contact.trouble)
            pause, self._pause = self._pause, min(self._pause * 2, LONGEST_PAUSE_SECONDS)
            if isinstance(error, Refused):
                await asyncio.sleep(pause * REFUSED_FACTOR)
                continue
            await asyncio.sleep(min(pause, 1))
            try:
                await until_mail(self._bus, self._link.name, pause - 1)  # New mail is worth a try at once.
            except NotNow:
                return

    async def _until_trouble(self) -> SisobusError:
        assert self._link.address is not None
        try:
            async with connect(self._link.address, self._contact.folder) as peer, asyncio.TaskGroup() as group:
                for work in (self._push(peer), self._pull(peer), _notice_sleep()):
                    group.create_task(work)
        except Exception as error:  # noqa: BLE001 - `failure` logs a fault, and the link must outlive it
            first = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            return wire.failure(first, f"link {self._link.name}")
        raise AssertionError("those never return")

    async def _push(self, peer: Peer) -> NoReturn:
        bus, link = self._bus, self._link
        while True:
            while not letters.backlog(bus, link):
                await until_mail(bus, link.name, 3600)
            batch = await letters.outgoing(bus, link)
            receipts = (await peer.ask(Push(batch))).receipts if batch else []
            await letters.settle(bus, link, receipts)
            if {letter.id for letter in batch}.isdisjoint(receipt.id for receipt in receipts):
                await asyncio.sleep(1)

    async def _pull(self, peer: Peer) -> NoReturn:
        bus, link = self._bus, self._link
        receipts: list[Receipt] = []
        behind = True
        while True:
            began, upto = time.monotonic(), dict(link_named(link.name, await bus.system.settled()).digests)
            ours = letters.teams_of(bus, link)[:TEAMS]
            pulled = await peer.ask(Pull(receipts, upto, 0 if behind else POLL_SECONDS, ours))
            self._contact.made(pulled.teams)
            if receipts or not behind:  # One that fails right after its first answer must back off too.
                self._pause = FIRST_PAUSE_SECONDS
            receipts = await letters.store(bus, link, pulled.letters)
            for digest in pulled.digests:
                await bus.write(bus.system, KeepDigest(link.name, digest), letters.caller_for(link.name))
            if not (behind or receipts):
                await asyncio.sleep(began + 1 - time.monotonic())
            behind = any(len(digest.lines) == DIGEST_LINES for digest in pulled.digests)


async def _notice_sleep() -> NoReturn:
    """A connection seldom survives the machine's sleep, and its timers have stood still meanwhile."""
    while True:
        before = time.time()
        await asyncio.sleep(1)
        if time.time() - before > SLEPT_SECONDS:
            raise NotNow("slept", "This machine slept, so it calls again.")
