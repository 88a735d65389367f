"""A program that copies what is safe to keep of camofox's output. The rest has addresses, cookies and typed text."""

import json
import sys
from contextlib import suppress

_MILESTONES = ("server started", "camoufox launched", "shutting down")
_ABOUT_STARTING = ("browser pre-warm", "camoufox launch", "xvfb", "server error")


def main() -> None:
    started = False
    for line in sys.stdin.buffer:
        try:
            entry = json.loads(line)
            at, level, message = entry["ts"], entry["level"], str(entry["msg"])
        except (ValueError, KeyError, TypeError):
            kept = "" if started else line.decode(errors="replace").rstrip()  # Node says so why it cannot start.
        else:
            started |= message == _MILESTONES[0]
            cause = f": {entry['error']}" if "error" in entry and message.startswith(_ABOUT_STARTING) else ""
            kept = f"{at} {level} {message}{cause}" if level != "info" or message in _MILESTONES else ""
        if kept:
            with suppress(OSError):  # A full disk must not end the server.
                sys.stdout.buffer.write(kept.encode(errors="replace") + b"\n")
                sys.stdout.flush()


if __name__ == "__main__":
    main()
