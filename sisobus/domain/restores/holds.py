"""What may not happen until the operator has looked at a restored log."""

from sisobus.domain.state import State


def is_on_hold(state: State, name: str) -> bool:
    return False
