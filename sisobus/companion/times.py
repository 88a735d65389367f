"""When a file that is kept by hand was written, by its front matter and its name."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any

from dateutil import parser  # type: ignore[import-untyped]

from sisobus.domain.errors import Refused
from sisobus.domain.names import quoted

IN_NAME = re.compile(
    r"(?<!\d)(?P<year>(?:19|20)\d\d)(?P<gap>[-_./]?)(?P<month>\d\d)(?P=gap)(?P<day>\d\d)"
    r"(?:(?:[-_T ]| at )?(?P<hour>[01]\d|2[0-3])(?P<tick>[-_.:h]?)(?P<minute>[0-5]\d)"
    r"(?:(?P=tick)(?P<second>[0-5]\d)(?![^\W_Z]))?)?(?!\d)"
)
_KEYS = ("at", "timestamp", "datetime", "date", "created", "created_at", "time")
_CLOCK = re.compile(r"\d\d?:\d\d")
_YEAR_FIRST = re.compile(r"\d{4}")
_BEFORE_OFFSET = re.compile(r"(?:UTC|GMT)(?=[+-]\d)")
"""dateutil would read GMT+9 as POSIX does, which is nine hours behind."""


def _in_name(text: str, zone: tzinfo) -> datetime | None:
    for found in IN_NAME.finditer(text):
        with suppress(ValueError):
            numbers: list[Any] = [
                int(found[name] or 0) for name in ("year", "month", "day", "hour", "minute", "second")
            ]
            return datetime(*numbers).replace(tzinfo=zone)  # noqa: DTZ001
    return None


def _parsed(written: str, zone: tzinfo) -> datetime | None:
    """None unless it means the same whichever of day and month comes first, and whatever fills its gaps."""
    text, letters = _BEFORE_OFFSET.sub("", written), set[str]()

    def offset_of(name: str | None, seconds: int | None) -> int | None:
        letters.update([name] if name and seconds is None else [])
        return seconds

    try:
        one, other = (
            parser.parse(text, default=default, dayfirst=day_first, tzinfos=offset_of)
            for default, day_first in (
                (datetime(2000, 1, 1), False),  # noqa: DTZ001
                (datetime(2004, 3, 3), not _YEAR_FIRST.match(text)),  # noqa: DTZ001
            )
        )
        if one != other or f"{one.year:04}" not in text:  # In 26-01-13, any of three may be the year.
            return None
        at: datetime = one.replace(tzinfo=one.tzinfo or zone)
        at.astimezone(UTC)
    except (ValueError, ArithmeticError):
        return None
    if letters - {at.tzname()}:
        raise Refused(
            "bad_file",
            f"Its date, {quoted(written)}, names a time zone by letters that several may share. "
            "Write an offset such as +09:00, or give that zone with --zone.",
        )
    return at


def time_of(facts: Mapping[str, str], name: str, zone: tzinfo) -> datetime | None:
    """The front matter's, unless it gives only the day and the name also gives the time."""
    named = _in_name(name.rpartition("/")[2], zone) or _in_name(name, zone)
    if not (written := next((facts[key].strip() for key in _KEYS if facts.get(key)), "")):
        return named
    if _CLOCK.match(facts.get("time", "")) and not _CLOCK.search(written):
        written += f" {facts['time']}"
    elif _CLOCK.match(written) and named and not _YEAR_FIRST.search(written):
        written = f"{named.date()} {written}"
    if not (at := _parsed(written, zone)):
        if named:
            return named
        raise Refused("bad_file", f"Its date, {quoted(written)}, is not clear. Write it as 2027-01-31 09:30.")
    if not 1970 <= at.year < 3000:
        raise Refused("bad_file", f"Its date, {quoted(written)}, is in no likely year. Correct it.")
    is_day = at.time() == datetime.min.time() and not _CLOCK.search(written)
    return named if named and is_day and named.date() == at.date() else at
