"""What `doctor` finds. Each module here has `check(bus, manifest)` for one integration; `bus` is set to the team."""

from typing import Literal

from msgspec import Struct


class Check(Struct, frozen=True):
    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str
