from collections.abc import Iterator

from sisobus.client.sync import Client
from sisobus.domain.browser.commands import CheckBrowser
from sisobus.domain.teams.state import Manifest
from sisobus.operations.checks import Check


def check(bus: Client, manifest: Manifest) -> Iterator[Check]:
    if manifest.browser and bus.status().state != "dissolved":
        health = bus.call(CheckBrowser())
        by = "`browse serve`" if health.served else "the hub"
        yield Check(f"browser {bus.team}", "ok", f"camofox {health.version} on port {health.port}, run by {by}")
