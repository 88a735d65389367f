from msgspec import Struct


class Intents(Struct):
    newest: list[int] = []
    missed: dict[int, None] = {}
    """Those that no task or brief cites, and that were not relayed."""
