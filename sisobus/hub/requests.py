"""Who sent an HTTP request, its body, and the answer that refuses it."""

import msgspec
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope

from sisobus.domain import limits
from sisobus.domain.agents.roster import Credential, bad_token
from sisobus.domain.errors import NotNow, SisobusError
from sisobus.hub import wire
from sisobus.hub.bus import THE_OPERATOR
from sisobus.hub.handlers.base import Host
from sisobus.hub.hosts import ORIGIN
from sisobus.hub.peers import Lineage

HOST_HEADER, LINEAGE_HEADER = b"sisobus-host", b"sisobus-lineage"
"""A standby adds these to what it passes on: its name and, for a caller with no token, whose process that is."""
SCHEME_HEADER = b"sisobus-scheme"
"""And how its caller came. A browser on its plain loopback port may not send back a cookie that is for TLS only."""

PROXIED = frozenset(
    {b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-proto", b"x-real-ip", b"origin", b"sec-fetch-site"}
)
"""With one of these the process on the Unix socket is a proxy, and says nothing of who is asking."""


async def authenticate(host: Host, scope: Scope) -> Credential:
    token, peer, lineage, origin, stamp = None, scope["state"].get("peer"), None, "", ""
    for name, value in scope["headers"]:
        if name == b"authorization":
            scheme, _, token = value.decode("latin-1").partition(" ")
            if scheme.lower() != "bearer":
                raise bad_token()
        elif name in PROXIED:
            peer = None
        elif name == HOST_HEADER:
            origin, _, stamp = value.decode("latin-1").partition(" ")
        elif name == LINEAGE_HEADER:
            lineage = value
    if origin and not host.hosts.knows(origin, stamp):
        raise NotNow("host_unknown", "The leading hub has not yet heard of this host. Try again.")
    ORIGIN.set(origin)
    credential = await host.bus.authenticate(token, peer)
    if lineage is None or credential != THE_OPERATOR:
        return credential
    try:
        return host.bus.owner_of(msgspec.json.decode(lineage, type=Lineage))
    except msgspec.DecodeError as error:
        raise bad_token() from error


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
