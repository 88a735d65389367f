from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from sisobus.domain.command import MEMBERS, READERS, ROOTS, THE_TOP, Command, Write
from sisobus.domain.messages.commands import Stored


class Intent(Struct, frozen=True):
    id: str
    at: datetime
    text: str
    source: str
    """`operator` for words that the operator recorded in person, or else `relayed`."""
    by: str
    team: str
    missed: bool


class AddIntent(Write[Stored]):
    """Record words of the operator, exactly, so that tasks and briefs can cite them."""

    route = "intent/add"
    allowed = ROOTS
    tool = True
    harmless = True

    text: str


class ListIntents(Command[list[Intent]]):
    """The operator's newest recorded words, oldest first. `missed` ones have no task or brief.

    With `all`, those of every team, for the operator and the top Agent Zero.
    """

    route = "intent/list"
    allowed = MEMBERS | READERS | THE_TOP
    tool = True
    harmless = True

    missed: bool = False
    all: bool = False
    limit: Annotated[int, Meta(ge=1, le=10**9)] = 100


class RelayIntent(Write[Stored]):
    """For the top Agent Zero: send an intent, unchanged, to the Agent Zero of the team `to`."""

    route = "intent/relay"
    allowed = ROOTS
    tool = True
    harmless = True

    id: str
    to: str


class ReceiveIntent(Write[Stored]):
    """The other team's half of a relay. It has no route: only the hub issues it, with the words from the log."""

    allowed = THE_TOP

    text: str
    origin: str
