"""Who sent an HTTP request, its body, and the answer that refuses it."""

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope

from sisobus.domain import limits
from sisobus.domain.agents.roster import Credential, bad_token
from sisobus.domain.errors import SisobusError
from sisobus.hub import wire
from sisobus.hub.handlers.base import Host

_RELAYED = frozenset(
    {b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-proto", b"x-real-ip", b"origin", b"sec-fetch-site"}
)
"""With one of these the process on the Unix socket is a proxy, and says nothing of who is asking."""


async def authenticate(host: Host, scope: Scope) -> Credential:
    token, peer = None, scope["state"].get("peer")
    for name, value in scope["headers"]:
        if name == b"authorization":
            scheme, _, token = value.decode("latin-1").partition(" ")
            if scheme.lower() != "bearer":
                raise bad_token()
        elif name in _RELAYED:
            peer = None
    return await host.bus.authenticate(token, peer)


async def read_body(receive: Receive) -> bytearray:
    body, more = bytearray(), True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message["body"]
        more = message["more_body"]
        if len(body) > limits.REQUEST_BYTES:
            raise limits.request_too_large()
    return body


def response_to(error: SisobusError, headers: dict[str, str] | None = None) -> Response:
    return Response(wire.encode(error.as_json()), error.status, headers, "application/json")
