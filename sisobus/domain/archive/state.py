from msgspec import Struct


class Archive(Struct):
    pass
