"""What the templates of both the team page and the console are given."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime

from sisobus.domain.teams.commands import Member
from sisobus.domain.teams.state import Tracker


def commands_in(text: str) -> list[str]:
    """Every second piece is something to type."""
    return re.split(r"`(sisobus [^`]*|[A-Z_]+=\.\.\.)`", text)


def short_ids(line: str) -> str:
    """A message's id is its event's number and a long check, which only a command needs."""
    return re.sub(r"\bm([0-9]+)-[0-9a-f]{14}\b", r"#\1", line)


def children_of(agents: Sequence[Member]) -> dict[str | None, list[Member]]:
    names, children = {agent.name for agent in agents}, defaultdict[str | None, list[Member]](list)
    for agent in agents:
        children[agent.parent if agent.parent in names and agent.parent != agent.name else None].append(agent)
    return children


def item_url(tracker: Tracker | None, key: str) -> str | None:
    if tracker and tracker.url.startswith(("http://", "https://")) and re.fullmatch(r"\w+-[0-9]+", key):
        return tracker.address_of(key)
    return None


def when(today: date, at: datetime) -> str:
    with suppress(OverflowError, ValueError):  # A transcript may give the year 1, which no zone has.
        at = at.astimezone()
    return f"{at:%b} {at.day}{'' if at.year == today.year else f', {at.year}'}, {at.hour:02}:{at.minute:02}"
