"""The one line that reports a stop, at a terminal and in a message alike."""

AT_A_DIALOG = "waits at a dialog"

_SAID = {"idle": "stopped", "blocked": "is blocked", "failed": "stopped on an error", "gone": "is gone"}


def stop_line(name: str, how: str, detail: str) -> str:
    detail = " ".join(detail.split()).rstrip(".")
    return f"{name} {_SAID[how]}" + (f": {detail}." if detail else ".")
