from msgspec import Struct


class Publishing(Struct):
    pass
