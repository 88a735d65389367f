"""Who is on the other end of the Unix socket, for a caller that shows no token."""

import asyncio
import socket
import struct
import sys
from collections.abc import Iterable

import psutil
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from sisobus.domain.agents.roster import Credential, LifeClaim
from sisobus.domain.errors import Unauthenticated
from sisobus.domain.state import State


class Peer:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.credential: Credential | None = None
        """Kept for the connection's lifetime: a process never moves into a pane."""


class PeerProtocol(HttpToolsProtocol):
    """Puts a Unix connection's `Peer` in the state of each of its requests."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        connection = transport.get_extra_info("socket")
        if connection.family == socket.AF_UNIX:
            # The pid comes first in Linux's SO_PEERCRED, and is all of macOS's LOCAL_PEERPID.
            option = (0, 2, 4) if sys.platform == "darwin" else (socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            self.app_state = {"peer": Peer(struct.unpack_from("i", connection.getsockopt(*option))[0])}
        super().connection_made(transport)


def life_above(pid: int, states: Iterable[State]) -> LifeClaim | None:
    """The life from whose pane this process descends, if any."""
    panes = {
        (agent.pane.pid, agent.pane.server_pid): LifeClaim(state.team, agent.name, agent.life)
        for state in states
        for agent in state.agents.values()
        if agent.pane
    }
    try:
        while panes and pid > 1:
            parent = psutil.Process(pid).ppid()
            if life := panes.get((pid, parent)):
                return life
            pid = parent
    except psutil.Error as error:
        raise Unauthenticated(
            "unknown_caller",
            "The hub could not tell which process is calling. Try again, or set SISOBUS_TOKEN.",
        ) from error
    return None
