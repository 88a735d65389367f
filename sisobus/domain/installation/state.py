from datetime import datetime

from msgspec import Struct

from sisobus.domain.command import Scope


class Service(Struct, frozen=True):
    name: str
    scope: Scope
    until: datetime | None = None


class Directory(Struct):
    installation: str = ""
    teams: list[str] = []
    services: dict[str, Service] = {}
    """By the hash of their token."""
