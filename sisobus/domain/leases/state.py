from datetime import datetime

from msgspec import Struct


class Lease(Struct, frozen=True):
    path: str
    agent: str
    until: datetime
