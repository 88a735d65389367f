"""Who is on the other end of a connection, before or without a token."""

import asyncio
import os
import socket
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress

import psutil
from msgspec import Struct
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from sisobus.domain.agents.roster import Credential, LifeClaim, life_ended
from sisobus.domain.errors import Unauthenticated
from sisobus.domain.ids import life_tag
from sisobus.domain.names import OPERATOR
from sisobus.domain.state import State

MOST_STRANGERS = 256
"""Connections from other machines that have shown no token. Without a limit they could take every file descriptor."""


class Peer:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.credential: Credential | None = None
        """Kept for the connection's lifetime: a process never moves into a pane."""
        self.lineage: Lineage | None = None


class PeerProtocol(HttpToolsProtocol):
    """Puts a Unix connection's `Peer` in the state of each of its requests."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        connection = transport.get_extra_info("socket")
        if connection.family == socket.AF_UNIX:
            # The pid comes first in Linux's SO_PEERCRED, and is all of macOS's LOCAL_PEERPID.
            option = (0, 2, 4) if sys.platform == "darwin" else (socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            self.app_state = {"peer": Peer(struct.unpack_from("i", connection.getsockopt(*option))[0])}
        super().connection_made(transport)


class PublicProtocol(HttpToolsProtocol):
    """A connection is a stranger's until the guard welcomes it, and the oldest of those makes way for a new one."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._strangers: dict[asyncio.Transport, None] = self.app_state["strangers"]
        self.app_state = {"welcome": self._leave_the_strangers}
        super().connection_made(transport)
        self.scheme = "https"  # Ours or a proxy's, so cookies are for TLS only.
        self._strangers[transport] = None
        if len(self._strangers) > MOST_STRANGERS:
            del self._strangers[oldest := next(iter(self._strangers))]
            oldest.abort()

    def _leave_the_strangers(self) -> None:
        self._strangers.pop(self.transport, None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._leave_the_strangers()
        super().connection_lost(exc)


class Lineage(Struct, frozen=True):
    """What says whose a process is. Only its own host can read that."""

    host: str
    tag: str
    session: int
    ancestors: list[tuple[int, int]]
    """Itself first, each with its parent."""


def lineage_of(pid: int, host: str) -> Lineage:
    try:
        tag, session, ancestors = "", os.getsid(pid), []
        with suppress(psutil.AccessDenied):
            tag = psutil.Process(pid).environ().get("SISOBUS_LIFE", "")
        while pid > 1:
            ancestors.append((pid, pid := psutil.Process(pid).ppid()))
    except (psutil.Error, OSError) as error:
        raise Unauthenticated(
            "unknown_caller",
            "The hub could not tell which process is calling. Try again, or set SISOBUS_TOKEN.",
        ) from error
    return Lineage(host, tag, session, ancestors)


def life_above(lineage: Lineage, installation: str, states: Iterable[State]) -> LifeClaim | None:
    """The life that a process belongs to: by descent, by its terminal session or by the tag that it inherited."""
    by_descent, by_session, by_tag, tag = {}, {}, {}, lineage.tag
    for state in states:
        for agent in state.agents.values():
            if agent.pane and agent.launch and agent.launch.host == lineage.host:
                life = LifeClaim(state.team, agent.name, agent.life)
                by_tag[life_tag(installation, state.team, agent.name, agent.life_id)] = life
                if agent.in_a_pane:
                    by_descent[agent.pane.pid, agent.pane.parent] = life
                if agent.in_a_pane and not agent.launch.adopted:
                    by_session[agent.pane.root] = life
    if tag.startswith(f"sisobus.{installation}.") and tag.split(".")[3:4] != [OPERATOR]:
        if found := next((life for own, life in by_tag.items() if tag.startswith(own)), None):
            return found
        raise life_ended("an agent")
    return by_session.get(lineage.session) or next(filter(None, map(by_descent.get, lineage.ancestors)), None)
