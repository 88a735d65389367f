"""The console's one way to learn anything."""

from collections.abc import Awaitable
from typing import Protocol, TypeVar

from sisobus.domain.command import Command

R = TypeVar("R")


class Ask(Protocol):
    """Runs a command in the team that is shown, unless it names another."""

    def __call__(self, command: Command[R], /) -> Awaitable[R]: ...
