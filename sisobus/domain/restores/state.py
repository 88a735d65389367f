from msgspec import Struct


class Restores(Struct):
    pass
