from collections.abc import Iterator

from sisobus.client.sync import Client
from sisobus.domain.pages.commands import CheckPage
from sisobus.domain.teams.state import Manifest
from sisobus.operations.checks import Check


def check(bus: Client, manifest: Manifest) -> Iterator[Check]:
    health, name = bus.call(CheckPage()), f"page {bus.team}"
    if health.trouble:
        yield Check(name, "fail", f"It cannot be rendered. {health.trouble}")
    elif health.kept:
        yield Check(name, "ok", "kept current")
