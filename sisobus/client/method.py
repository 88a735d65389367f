"""How a command becomes a method of both clients. It takes the command's fields, and `key=` if that is a write."""

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Self, TypeVar, overload

from sisobus.client.afar import check_from_afar
from sisobus.client.here import LAUNCHES, fill_from_here
from sisobus.client.session import Session
from sisobus.domain.command import Command
from sisobus.domain.messages.commands import Ack

if TYPE_CHECKING:
    from sisobus.client.async_session import AsyncSession

P = ParamSpec("P")
R = TypeVar("R")


class Method(Generic[P, R]):
    """On a `Client` it gives the command's result, and on an `AsyncClient` something to await for it."""

    def __init__(self, command: Callable[P, Command[R]]) -> None:
        self.command, self.__doc__ = command, command.__doc__

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    @overload
    def __get__(self, client: Session, owner: type) -> Callable[P, R]: ...
    @overload
    def __get__(self, client: "AsyncSession", owner: type) -> Callable[P, Coroutine[Any, Any, R]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        def method(*args: P.args, **kwargs: P.kwargs) -> Any:
            command = self.command(*args, **kwargs)
            if isinstance(command, LAUNCHES):
                (check_from_afar if client.afar else fill_from_here)(command)
            return client.call(command)

        method.__doc__ = self.__doc__
        return self if client is None else method


def ack_of(*ids: str, team: str | None = None, key: str | None = None) -> Ack:
    """Mark messages as received, which takes them out of the inbox."""
    return Ack(list(ids), team=team, key=key)
