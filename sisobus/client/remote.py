"""Reaching the hub that SISOBUS_URL names."""

import re
import socket
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, urlsplit

from sisobus.client.transport import LOOPBACK, Line
from sisobus.domain.errors import Refused

if TYPE_CHECKING:
    from ssl import SSLContext

    from sisobus.client.ssh import Start


def parse(url: str) -> SplitResult:
    """Its errors never repeat the address, which may hold a password."""
    try:
        parts = urlsplit(url)
        (parts.hostname or "").encode("idna")
        sound = parts.hostname and parts.port != 0 and re.fullmatch(r"[!-~]+", url) and not re.search("[?#]", url)
    except ValueError:
        sound = False
    if not sound or parts.scheme not in ("https", "http", "ssh"):
        raise Refused(
            "invalid_setting",
            "SISOBUS_URL must be ssh://USER@HOST, https://HOST[:PORT][/PREFIX] or http://127.0.0.1:PORT.",
        )
    if parts.password is not None or (parts.username is not None and parts.scheme != "ssh"):
        raise Refused("invalid_setting", "SISOBUS_URL takes no password. Give a token in SISOBUS_TOKEN.")
    if parts.scheme == "http" and parts.hostname not in LOOPBACK:
        raise Refused(
            "invalid_setting",
            "SISOBUS_URL is http:// beyond this machine, so the token would travel in the clear. "
            "Use https:// or ssh://USER@HOST.",
        )
    return parts


def is_afar(url: str | None) -> bool:
    """Only plain HTTP is taken for this machine, since it is refused beyond loopback."""
    return bool(url and not url.lower().startswith("http://"))


def reach(url: str, seconds: float, ca_file: str | None = None, start: "Start" = "unless-down") -> Line:
    parts = parse(url)
    if parts.scheme == "ssh":
        from sisobus.client.ssh import Server

        return Server(parts).line(seconds, start)
    tls = _trusting(ca_file) if parts.scheme == "https" else None
    connected = socket.create_connection((parts.hostname, parts.port or (443 if tls else 80)), seconds)
    connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return Line(connected, parts.netloc, parts.path.rstrip("/"), tls, parts.hostname)


@cache
def _trusting(ca_file: str | None) -> "SSLContext":
    import ssl

    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        why = "it holds no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
        raise Refused("invalid_setting", f"SISOBUS_CA_FILE: cannot use {ca_file}: {why}. Correct it.") from error


def lasting(url: str, error: OSError) -> Refused | None:
    """The refusal for a failure to connect that trying again will not mend."""
    import ssl

    if isinstance(error, ssl.SSLCertVerificationError):
        return Refused(
            "bad_certificate",
            f"The certificate at {url} is not trusted: {error.verify_message.rstrip('.')}. Use a name that it is "
            "valid for, and if it is a private one, set SISOBUS_CA_FILE to it or to its authority's.",
        )
    if isinstance(error, ssl.SSLError) and error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return Refused("not_tls", f"{url} does not speak TLS. Use the port of the hub's SISOBUS_LISTEN, or its proxy.")
    if isinstance(error, socket.gaierror) and error.errno == socket.EAI_NONAME:
        return Refused("unknown_host", f"The host in {url} is not known. Check its spelling, and your network.")
    return None
