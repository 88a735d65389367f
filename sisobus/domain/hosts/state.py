from msgspec import Struct


class Machine(Struct, frozen=True):
    """What an agent gets when it is placed on a host from another."""

    home: str
    path: str
    umask: int
    folder: str
    """Its data folder."""


class Hosts(Struct):
    """Empty in an installation of one machine."""

    known: dict[str, Machine] = {}
    lost: list[str] = []
