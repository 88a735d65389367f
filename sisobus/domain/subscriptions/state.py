from msgspec import Struct


class Subscriptions(Struct):
    pass
