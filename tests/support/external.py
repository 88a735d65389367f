"""A Redis that is not sisobus's own."""

import socket
import subprocess
from contextlib import contextmanager

from sisobus.store.durability import REQUIRED
from tests.support import tools

DURABLE = [word for name, value in REQUIRED.items() for word in (f"--{name}", value)]
_reserved = []


def free_port():
    """It stays bound, so Linux gives it to no other test, but does not listen, so a server that names it may."""
    _reserved.append(holder := socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


@contextmanager
def external(folder, port, *settings):
    command = [tools.server(), "--port", str(port), "--bind", "127.0.0.1", "--requirepass", "hunter2", *settings]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            assert any(b"Ready to accept" in line for line in server.stdout)
            yield f"redis://:hunter2@127.0.0.1:{port}/0"
        finally:
            server.kill()
