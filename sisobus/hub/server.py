"""The HTTP server, on all of the hub's sockets."""

import asyncio
import socket
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from sisobus.hub import listeners
from sisobus.hub.peers import PeerProtocol, PublicProtocol

HANDSHAKE_SECONDS = 10
PARTING_SECONDS = 2
"""How long a stopping hub waits for its answers to be read. More delays `down`; less cuts off a slow reader."""


class Server(uvicorn.Server):
    """uvicorn gives TLS to all of its sockets or to none, so the public one is added here."""

    def __init__(self, app: ASGIApp, public: listeners.Public | None) -> None:
        config = uvicorn.Config(
            app,
            http=PeerProtocol,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=3600,
            timeout_graceful_shutdown=PARTING_SECONDS + 2,
        )
        super().__init__(config)
        self._public = public

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if public := self._public:
            protocol = partial(PublicProtocol, self.config, self.server_state, {"strangers": {}})
            serve = asyncio.get_running_loop().create_server
            tls: dict[str, Any] = {"ssl": public.tls, "ssl_handshake_timeout": HANDSHAKE_SECONDS} if public.tls else {}
            self.servers.append(await serve(protocol, sock=public.socket, backlog=listeners.BACKLOG, **tls))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # A request whose caller has stalled then ends as if that had hung up. uvicorn would cancel it, as a fault.
        asyncio.get_running_loop().call_later(PARTING_SECONDS, self._hang_up)
        await super().shutdown(sockets)

    def _hang_up(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()
