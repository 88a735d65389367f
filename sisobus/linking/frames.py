"""A link's calls over the gate: a line of JSON each way, holding what HTTP would carry.

One call of each route may be open, so the route tells whose answer a line is.
"""

from typing import Literal

from msgspec import Raw, Struct

Route = Literal["link/push", "link/pull"]


class Asked(Struct, frozen=True, forbid_unknown_fields=True):
    route: Route
    request: Raw


class Answered(Struct, frozen=True):
    route: Route
    status: int
    answer: Raw
