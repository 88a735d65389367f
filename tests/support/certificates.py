"""A hub that listens with TLS, on loopback."""

import subprocess
from pathlib import Path

from tests.support.sshd import free_port


def certificate(folder, name="hub", valid_for="IP:127.0.0.1"):
    """The paths of a self-signed certificate, which is its own CA file, and of its key."""
    cert, key = Path(folder, f"{name}.crt"), Path(folder, f"{name}.key")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    details = ["-subj", f"/CN={name}", "-addext", f"subjectAltName={valid_for}", "-out", cert, "-keyout", key]
    subprocess.run([*command.split(), *details], check=True, capture_output=True)
    return str(cert), str(key)


def with_tls(folder):
    """The variables for such a hub, and those for its clients."""
    (cert, key), address = certificate(folder), f"127.0.0.1:{free_port()}"
    hub = {"SISOBUS_LISTEN": address, "SISOBUS_TLS_CERT": cert, "SISOBUS_TLS_KEY": key}
    return hub, {"SISOBUS_URL": f"https://{address}", "SISOBUS_CA_FILE": cert}
