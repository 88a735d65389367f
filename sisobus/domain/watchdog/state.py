from msgspec import Struct


class Watchdog(Struct):
    pass
