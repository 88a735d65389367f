"""Ids that leave the bus. A seq alone could name another history, or another installation's event."""

from sisobus.domain.errors import Refused
from sisobus.domain.event import Event
from sisobus.domain.names import quoted


def id_of(event: Event) -> str:
    return f"m{event.seq}-{event.commit}"


def id_at(seq: int, commit: str) -> str:
    return f"m{seq}-{commit}"


def seq_of(id: str) -> int:
    digits, dash, _ = id[1:].partition("-")
    if not (id.startswith("m") and dash and digits.isascii() and digits.isdigit() and len(digits) < 16):
        raise unknown_id(id)
    return int(digits)


def unknown_id(id: str) -> Refused:
    return Refused(
        "unknown_message",
        f"Nothing in this team has the id {quoted(id)}. Give the whole id, "
        "as `sisobus send` or `sisobus inbox` printed it.",
    )


def life_tag(installation: str, team: str, agent: str, life: str) -> str:
    """Marks the pane and the processes of one life, by its id. With "", the prefix of all the agent's lives."""
    return f"sisobus.{installation}.{team}.{agent}.{life}"
