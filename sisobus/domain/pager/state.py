from msgspec import Struct


class Pager(Struct):
    pass
