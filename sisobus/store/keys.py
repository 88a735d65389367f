"""The Redis keys that sisobus owns. RQ keeps its own under `rq:`."""

LEASE = "sisobus:{_system}:lease"


def log_key(team: str) -> str:
    return f"sisobus:{{{team}}}:log"


def inbox_key(team: str, name: str) -> str:
    return f"sisobus:{{{team}}}:inbox:{name}"
