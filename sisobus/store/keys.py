"""The Redis keys that sisobus owns. RQ keeps its own under `rq:`."""

LEASE = "sisobus:{_system}:lease"
PROBE = "sisobus:{_system}:probe"


def log_key(team: str) -> str:
    return f"sisobus:{{{team}}}:log"


def inbox_key(team: str, name: str) -> str:
    return f"sisobus:{{{team}}}:inbox:{name}"


def copy_key(team: str) -> str:
    """The next edition of a log, while entries of it are being replaced."""
    return f"sisobus:{{{team}}}:copy"
