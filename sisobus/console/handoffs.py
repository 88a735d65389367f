"""The handoffs that wait. Each is found by its job, so that a verdict is on the very text above its button."""

import msgspec
from msgspec import Struct

from sisobus.console.asking import Ask
from sisobus.domain.history.commands import Why
from sisobus.domain.messages.commands import Message
from sisobus.domain.teams.commands import Status


class Waiting(Struct, frozen=True):
    job: str
    task: str | None
    message: Message


def senders(status: Status) -> list[str]:
    """Who has handed off. Those who wait for the operator come first."""
    first = [need.agent for need in status.needs_operator if need.kind == "handoff" and need.agent]
    return list(dict.fromkeys([*first, *[one.agent for one in status.handoffs]]))


async def waiting(name: str | None, ask: Ask, status: Status) -> list[Waiting]:
    found = []
    for one in [one for one in status.handoffs if one.agent == name]:
        entry, *_ = await ask(Why(one.seq))
        message = msgspec.convert(entry | {"kind": "handoff", "text": entry["body"]}, Message)
        found.append(Waiting(one.job, one.task, message))
    return found
