"""The handoffs that wait. Each is found by its job, so that a verdict is on the very text above its button."""

import msgspec
from msgspec import Struct

from sisobus.console.asking import Ask
from sisobus.console.needs import jobs_to_accept
from sisobus.domain.event import type_of
from sisobus.domain.history.commands import Entry, ReadLog
from sisobus.domain.jobs.events import HandoffAccepted
from sisobus.domain.messages.commands import Message
from sisobus.domain.messages.events import HandoffRejected, HandoffSubmitted
from sisobus.domain.teams.commands import Status

_TYPES = ",".join([type_of(HandoffSubmitted), type_of(HandoffAccepted), type_of(HandoffRejected)])


class Waiting(Struct, frozen=True):
    job: str
    task: str | None
    message: Message


def senders(status: Status) -> list[str]:
    """Who has handed off. Those who wait for the operator come first."""
    noted = [one.name for one in status.agents if one.note == "handed off"]
    return list(dict.fromkeys([*jobs_to_accept(status).values(), *noted]))


async def _undecided(name: str, ask: Ask) -> list[Entry]:
    latest = dict[str, Entry]()
    query: ReadLog | None = ReadLog(type=_TYPES, agent=name)
    while query:
        query = query.after(page := await ask(query))
        for entry in [one for one in page.events if one.get("job")]:
            latest.pop(entry["job"], None)
            if entry["type"] == type_of(HandoffSubmitted) and entry["from"] == name:
                latest[entry["job"]] = entry
    return list(latest.values())


async def waiting(name: str | None, ask: Ask, status: Status) -> list[Waiting]:
    if name is None or name not in senders(status):
        return []
    # A job that was cancelled is undecided too. So without the status's word for a job, only the last is taken.
    entries, named = await _undecided(name, ask), jobs_to_accept(status)
    return [
        Waiting(one["job"], one.get("task"), msgspec.convert(one | {"kind": "handoff", "text": one["body"]}, Message))
        for one in [one for one in entries if one["job"] in named] or entries[-1:]
    ]
