"""Paging from the hub itself: it must work when the workers, or a team's log, do not."""

import asyncio
import logging
import os
import time
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace
from redis import ResponseError

from sisobus.domain.command import THE_HUB
from sisobus.domain.errors import Damaged, NotNow, Refused, SisobusError
from sisobus.domain.names import SYSTEM
from sisobus.domain.pager.alarms import alarms, stopped_by
from sisobus.domain.pager.commands import (
    Alarm,
    OwedPage,
    PagerStatus,
    RecordPage,
    ReviewAlarms,
    ShowPager,
    Tried,
    TryPager,
)
from sisobus.domain.pager.decide import review
from sisobus.domain.pager.state import Page
from sisobus.domain.state import Head
from sisobus.domain.text import start_of
from sisobus.hub import paging
from sisobus.hub.handlers.base import Call, Host, chore, handles
from sisobus.hub.writer import Writer
from sisobus.store.keys import PROBE

logger = logging.getLogger(__name__)

LOOK_SECONDS = 1
"""What happens between two looks goes as one page."""
LONGEST_PAUSE_SECONDS = 300
STORE_AWAY_SECONDS = 60
"""Longer than a restart of Redis or a failover."""
READ_CHARACTERS = 20_000
"""Of a message, for redaction. It must reach well past what a page shows, to hold the end of a private key."""


class _Seen(Struct):
    """What saves work on one log. Nothing here has to survive."""

    head: Head | None = None
    alarms: list[Alarm] = []
    sent: str = ""
    """A page that the pager took, in case recording that failed."""
    pause: float = 0
    retry_at: float = 0


class _Pager:
    def __init__(self, host: Host) -> None:
        self._host, self._bus = host, host.bus
        self._seen: dict[str, _Seen] = {}
        self._stopped: dict[str, Alarm] = {}

    async def look(self) -> None:
        writers = [self._bus.writer(log) for log in (SYSTEM, *self._bus.teams())]
        for writer in writers[1:]:
            if isinstance(writer.problem, Damaged):
                self._stopped[writer.team] = stopped_by(writer.problem, writer.team)
            elif writer.problem is None:  # Any other problem, such as Redis being away, only hides the damage.
                self._stopped.pop(writer.team, None)
        for writer in writers:
            seen = self._seen.setdefault(writer.team, _Seen())
            if writer.problem is None and time.monotonic() >= seen.retry_at:
                try:
                    done = await self._attend(writer, seen)
                except Exception as error:
                    fault = not isinstance(error, SisobusError)
                    logger.warning("Cannot page for %s: %s", writer.team, error, exc_info=fault)
                    done = False
                _back_off(seen, done)

    async def _attend(self, writer: Writer, seen: _Seen) -> bool:
        outside = list(self._stopped.values()) if writer.team == SYSTEM else []
        for may_write in (True, False):
            state, context = await self._bus.context(writer, THE_HUB)
            if seen.head != state.head:
                seen.head, seen.alarms = state.head, alarms(state, context)
            found = [*outside, *seen.alarms]
            if not (may_write and review(found, state.pager, context.at)):
                break
            await self._bus.write(writer, ReviewAlarms(outside), THE_HUB)
        if (page := state.pager.owed) is None:
            return True
        return await self._send(writer, seen, page, found)

    async def _send(self, writer: Writer, seen: _Seen, page: Page, found: list[Alarm]) -> bool:
        trouble, wanted = None, set(page.alarms)
        if seen.sent != page.id:
            if not (owed := [alarm for alarm in found if alarm.id in wanted]):
                return True
            owed[: paging.MOST_ALARMS] = [await _quoting(alarm, writer) for alarm in owed[: paging.MOST_ALARMS]]
            tries = await paging.send(self._bus.home, self._host.settings, writer.team, page.id, page.at, owed)
            if (trouble := paging.trouble_with(tries)) is None:
                seen.sent = page.id
        await self._bus.write(writer, RecordPage(page.id, trouble), THE_HUB)
        return trouble is None


def _back_off(seen: _Seen, done: bool) -> None:
    seen.pause = 0 if done else min(max(LOOK_SECONDS, seen.pause * 2), LONGEST_PAUSE_SECONDS)
    seen.retry_at = time.monotonic() + seen.pause


async def _quoting(alarm: Alarm, writer: Writer) -> Alarm:
    if alarm.quotes is None:
        return alarm
    try:
        [(_, body)] = await writer.reader.get([alarm.quotes])
    except SisobusError:
        body = b"(it cannot be read)"
    return replace(alarm, text=alarm.text + start_of(body.decode(errors="replace"), READ_CHARACTERS))


@chore
async def page_the_operator(host: Host) -> None:
    pager = _Pager(host)
    while paging.channels(host.settings):
        await asyncio.sleep(LOOK_SECONDS)
        await pager.look()


async def _store_trouble(host: Host) -> object:
    """This write changes nothing, so an idle disk stays idle. A Redis that is full or read-only refuses it still."""
    try:
        await host.bus.store.call("SET", PROBE, 1, "XX", "PX", 1000)
    except (SisobusError, ResponseError) as error:
        return error
    problems = (writer.problem for writer in host.bus.writers.values() if isinstance(writer.problem, NotNow))
    return host.bus.shared.full or host.bus.shared.unsafe or host.bus.system.problem or next(problems, None)


@chore
async def page_about_the_store(host: Host) -> None:
    """While nothing can be stored, no other alarm can be raised."""
    outage, began = paging.Outage(host.bus.home, "store_down"), None
    while paging.channels(host.settings):
        await asyncio.sleep(STORE_AWAY_SECONDS / 6)
        if trouble := await _store_trouble(host):
            began = began or time.monotonic()
            if time.monotonic() - began >= STORE_AWAY_SECONDS:
                try:
                    await outage.page(host.settings, f"The hub has been unable to store events for a minute. {trouble}")
                except Exception:
                    logger.exception("Cannot page about the store")
        else:
            began = None
            outage.end()


@handles(ShowPager)
async def show_pager(query: ShowPager, call: Call) -> PagerStatus:
    await call.read()
    pagers = {log: writer.projection.state.pager for log, writer in call.bus.writers.items() if not writer.problem}
    return PagerStatus(
        list(paging.channels(call.host.settings)),
        max((pager.recent[-1] for pager in pagers.values() if pager.recent), default=None),
        [
            OwedPage(log, page.id, page.at, page.alarms, page.trouble or None)
            for log, pager in pagers.items()
            if (page := pager.owed)
        ],
    )


@handles(TryPager)
async def try_pager(command: TryPager, call: Call) -> list[Tried]:
    if not paging.channels(call.host.settings):
        raise Refused(
            "no_pager",
            "No pager is set. Run `sisobus down`, then `sisobus up` with SISOBUS_PAGER_URL or SISOBUS_PAGER_COMMAND.",
        )
    alarm = Alarm("test", "test", "This is a test of the pager. Nothing is wrong.")
    id = f"test-{os.urandom(6).hex()}"
    return await paging.send(call.bus.home, call.host.settings, SYSTEM, id, datetime.now(UTC), [alarm])
