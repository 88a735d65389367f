from datetime import datetime, timedelta

from sisobus.domain.event import Record
from sisobus.domain.pager.alarms import alarms
from sisobus.domain.pager.commands import Alarm, RecordPage, ReviewAlarms
from sisobus.domain.pager.events import AlarmsCleared, PageFailed, PageRaised, PageSent
from sisobus.domain.pager.state import Pager
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State

READING_TIME = timedelta(seconds=10)
"""An operator who is in `chat` has read a message by then."""
MOST_PAGES, PERIOD = 5, timedelta(minutes=5)
"""What comes after so many in that time waits, and goes as one page."""


def _within(span: timedelta, began: datetime | None, now: datetime) -> bool:
    """A clock that was set back holds up no page."""
    return began is not None and timedelta() <= now - began < span


def review(found: list[Alarm], pager: Pager, now: datetime) -> list[Record]:
    ids, records = {alarm.id for alarm in found}, list[Record]()
    if over := [id for id in pager.raised if id not in ids]:
        records.append((AlarmsCleared(over), b""))
    new = [alarm for alarm in found if alarm.id not in pager.raised]
    busy = pager.owed and not ids.isdisjoint(pager.owed.alarms)
    resting = len(pager.recent) == MOST_PAGES and _within(PERIOD, pager.recent[0], now)
    if not (busy or resting or all(_within(READING_TIME, alarm.waits_from, now) for alarm in new)):
        records.append((PageRaised([alarm.id for alarm in new]), b""))
    return records


@decides(ReviewAlarms)
def review_alarms(command: ReviewAlarms, state: State, context: Context) -> list[Record]:
    return review([*command.outside, *alarms(state, context)], state.pager, context.at)


@decides(RecordPage)
def record_page(command: RecordPage, state: State, context: Context) -> list[Record]:
    if (owed := state.pager.owed) is None or owed.id != command.page:
        return []
    if command.trouble is None:
        return [(PageSent(owed.id), b"")]
    return [] if owed.trouble else [(PageFailed(owed.id, command.trouble), b"")]
