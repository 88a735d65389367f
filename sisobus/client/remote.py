"""Reaching the hub that SISOBUS_URL names."""

import socket
from urllib.parse import urlsplit

from sisobus.client.transport import Line
from sisobus.domain.errors import Refused


def reach(url: str, seconds: float) -> Line:
    try:
        parts = urlsplit(url)
        address = (parts.hostname, parts.port or 80)
    except ValueError:
        address = (None, 0)
    # A token must not cross a network in the clear.
    if address[0] not in ("127.0.0.1", "localhost", "::1") or not url.startswith("http://"):
        raise Refused(
            "invalid_setting", "SISOBUS_URL must be http://127.0.0.1:PORT. Reach another machine by a tunnel."
        )
    connected = socket.create_connection(address, seconds)
    connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return Line(connected, parts.netloc)
