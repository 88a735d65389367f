"""The hub's sockets: Unix, loopback, and one for other machines if the settings ask for it."""

import os
import re
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sisobus.config.settings import OFF, Remembered, Settings
from sisobus.domain.errors import Refused

BACKLOG = 1024

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\s\w+/=]+-----END CERTIFICATE-----")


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


class Public:
    """The socket for other machines, and its certificate."""

    def __init__(self, settings: Settings) -> None:
        self._files = [path for path in (settings.tls_cert, settings.tls_key) if path != OFF]
        self._loaded = self._versions()
        self.certificate = ""
        """Without the key, which its file may hold too."""
        self.tls = None if settings.tls_cert == OFF else self._load(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        address, _, port = settings.listen.rpartition(":")
        scheme, names = "https" if self.tls else "http", (*settings.public_names(), address)
        self.url = f"{scheme}://{names[0]}:{port}"
        self.direct_url = f"{scheme}://{settings.listen}" if address in settings.public_names() else self.url
        """For the other hosts. A public name may be a proxy's, or stand for all of them."""
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        try:
            self.socket = socket.create_server(
                (address.strip("[]"), int(port)), family=family, backlog=BACKLOG, dualstack_ipv6=address == "[::]"
            )
        except (OSError, ValueError, TypeError) as error:
            raise Refused(
                "cannot_listen",
                f"Cannot listen on {settings.listen}: {error}. Correct SISOBUS_LISTEN, or set it to off.",
            ) from error

    def _versions(self) -> list[int]:
        with suppress(OSError):
            return [os.stat(path).st_ctime_ns for path in self._files]
        return []

    def _load(self, context: ssl.SSLContext) -> ssl.SSLContext:
        try:
            # With no password given, OpenSSL would ask for one at the terminal.
            context.load_cert_chain(self._files[0], self._files[-1], password="")
            found = _CERTIFICATE.search(Path(self._files[0]).read_bytes())
        except OSError as error:
            unfit = "they are not a PEM certificate and its key, with no passphrase"
            why = unfit if isinstance(error, ssl.SSLError) else error.strerror
            raise Refused(
                "bad_certificate",
                f"Cannot use {' and '.join(self._files)}: {why}. Correct SISOBUS_TLS_CERT and SISOBUS_TLS_KEY.",
            ) from error
        self.certificate = found[0].decode() if found else ""
        return context

    def renew(self) -> None:
        """Take up a certificate that has changed on disk. Half of a new pair leaves the old one in use."""
        if self.tls and self._loaded != (found := self._versions()):
            self._loaded = found
            self._load(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
            self._load(self.tls)
