"""The hub's two sockets."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress

from sisobus.config.settings import Remembered
from sisobus.domain.errors import Refused

BACKLOG = 1024


def unix(path: str) -> socket.socket:
    with suppress(FileNotFoundError):
        os.unlink(path)  # Left by a dead hub: a live one would hold the lock that we have.
    return socket.create_server(path, family=socket.AF_UNIX, backlog=BACKLOG)


def loopback(remembered: Remembered, say: Callable[[str], None]) -> socket.socket:
    wanted = remembered.settings.port or remembered.last_port
    try:
        return socket.create_server(("127.0.0.1", wanted), backlog=BACKLOG)
    except OSError as error:
        if remembered.settings.port:
            raise Refused(
                "port_in_use",
                f"Cannot listen on port {wanted}: {os.strerror(error.errno or 0)}. Set SISOBUS_PORT to "
                "another, or to 0 for any free one.",
            ) from error
    say(f"Port {wanted}, which the hub last used, is taken. `sisobus info` shows the new one.")
    return socket.create_server(("127.0.0.1", 0), backlog=BACKLOG)
