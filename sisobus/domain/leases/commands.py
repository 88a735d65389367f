from typing import Annotated

from msgspec import Meta

from sisobus.domain.command import AGENTS, MEMBERS, READERS, Command, Paths, Write
from sisobus.domain.leases.state import Lease


class TakeLease(Write[list[Lease]]):
    """Keep other agents out of these files, folders or patterns: all of them or none. Taking one again renews it."""

    route = "lease/take"
    allowed = AGENTS
    work = "starts"
    needs = "edit"
    harmless = True

    paths: Paths
    minutes: Annotated[float, Meta(gt=0, le=24 * 60)] = 60


class ReleaseLease(Write[list[str]]):
    """Give up your leases on these paths, or all. With `name`, those of an agent under you."""

    route = "lease/release"
    allowed = MEMBERS
    harmless = True

    paths: Paths = ()
    name: str | None = None


class ListLeases(Command[list[Lease]]):
    """The leases that hold now."""

    route = "lease/list"
    allowed = MEMBERS | READERS
    harmless = True
