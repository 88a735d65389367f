"""Waits are stored as times of day, and the clock can be set back while they run."""

from datetime import datetime


def seconds_until(due: datetime, now: datetime, longest: float) -> float:
    """A time that is further off than it can have been set is from before the clock went back, so it has come."""
    left = (due - now).total_seconds()
    return left if 0 < left <= longest else 0


def is_hidden(taken: datetime, until: datetime, now: datetime) -> bool:
    """A step back that is shorter than the hiding does not end it, or two readers would work on the same thing."""
    return seconds_until(until, now, 2 * (until - taken).total_seconds()) > 0
