"""What `doctor` finds. Each module here has `check(bus, manifest)` for one integration; `bus` is set to the team."""

from typing import Literal

from msgspec import Struct

from sisobus.client.sync import Client


class Check(Struct, frozen=True):
    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str


def is_first_team(bus: Client) -> bool:
    """For what belongs to the installation, where once is enough."""
    return bus.team == next(one.team for one in bus.list_teams() if one.state != "unavailable")
