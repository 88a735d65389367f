"""The account of a recovery, at a terminal and in a message alike."""

from sisobus.domain.names import some
from sisobus.domain.watchdog.state import Recovery

NAMES = 20


def account_of(recovery: Recovery) -> str:
    parts = {
        "Still in their panes": recovery.kept,
        "To be resumed, for mail or unfinished work": recovery.resumed,
        "Parked until mail comes": recovery.parked,
        "Gone, with their mail kept": recovery.gone,
        "Half-finished, and taken up": recovery.settled,
    }
    return " ".join(f"{what}: {some(names, NAMES)}." for what, names in parts.items() if names)
