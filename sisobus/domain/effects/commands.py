from msgspec import Struct

from sisobus.domain.command import OPERATORS, READERS, Command, Write
from sisobus.domain.effects.state import DeadLetter


class Retried(Struct, frozen=True):
    id: str


class ListDeadLetters(Command[list[DeadLetter]]):
    """The effects, and the events of subscriptions, that were given up."""

    route = "dead-letters"
    method = "dead_letters"
    allowed = READERS


class RetryDeadLetter(Write[Retried]):
    """Try a dead letter again, with a fresh set of attempts."""

    route = "dead-letters/retry"
    allowed = OPERATORS

    id: str
