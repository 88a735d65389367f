from msgspec import Struct


class Links(Struct):
    pass
