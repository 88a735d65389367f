from collections.abc import Iterator
from urllib.parse import urlsplit

from sisobus.client.sync import Client
from sisobus.client.transport import LOOPBACK
from sisobus.domain.teams.state import Manifest
from sisobus.operations.checks import Check


def check(bus: Client, manifest: Manifest) -> Iterator[Check]:
    if manifest.tracker is None:
        return
    name, found = f"plane {bus.team}", bus.plane_status(check=True)
    address = urlsplit(found.url)
    if found.trouble:
        yield Check(name, "fail", found.trouble)
    elif found.rest_seconds:
        yield Check(name, "warn", f"Not checked: Plane's rate limit is used up. Try again in {found.rest_seconds} s.")
    elif address.scheme == "http" and address.hostname not in LOOPBACK:
        yield Check(name, "warn", f"The token goes to {found.url} unencrypted. Use https.")
    else:
        yield Check(name, "ok", f"{found.project} at {found.url}: {found.items:,} items, {found.owed:,} owed")
