"""Deciding a command for a log that no writer has, so that its events go in with the entries that they are about."""

from datetime import datetime
from typing import Any

from sisobus.domain import rules
from sisobus.domain.command import Caller, Write
from sisobus.domain.event import Record
from sisobus.domain.names import OPERATOR
from sisobus.domain.registry import DECIDERS, Context
from sisobus.domain.state import State


def note(command: Write[Any], state: State, at: datetime, commit: str) -> list[Record]:
    """Its events and what follows from them, folded into the state. A dissolved team gets them too."""
    context = Context(Caller(OPERATOR, "operator"), at, commit, zone=None)
    records = rules.stamp(DECIDERS[type(command)](command, state, context), state, context)
    return records + rules.apply([event for event, _ in records], state, context)
