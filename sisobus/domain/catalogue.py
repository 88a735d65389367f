"""Every event type and every command, found by loading the subjects."""

from collections.abc import Callable, Iterator
from importlib import import_module
from pkgutil import walk_packages
from typing import Any, TypeVar

from sisobus import domain
from sisobus.domain.command import PEERS, WORKERS, Command
from sisobus.domain.event import Event, type_of

T = TypeVar("T")

for _module in walk_packages(domain.__path__, "sisobus.domain."):
    if _module.name.count(".") > 2:
        import_module(_module.name)


def _descendants(base: type[T]) -> Iterator[type[T]]:
    for child in base.__subclasses__():
        yield child
        yield from _descendants(child)


EVENT_TYPES: dict[str, type[Event]] = {
    type_of(kind): kind for kind in _descendants(Event) if kind.__struct_config__.tag
}
COMMANDS: dict[str, type[Command[Any]]] = {kind.route: kind for kind in _descendants(Command) if "route" in vars(kind)}
PUBLIC = {route: kind for route, kind in sorted(COMMANDS.items()) if kind.allowed - WORKERS - PEERS}
"""What is on every surface. The rest is how a hub talks with its workers and with a linked hub."""

UPGRADES: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {}
"""For an event type and a stored version, the conversion of its JSON to the next version."""
