from collections.abc import Iterator

from sisobus.client.sync import Client
from sisobus.domain.teams.state import Manifest
from sisobus.operations import service
from sisobus.operations.checks import Check, is_first_team


def check(bus: Client, manifest: Manifest) -> Iterator[Check]:
    if is_first_team(bus) and (found := service.status(bus.home)).manager:
        fine = f"{found.manager} starts and ticks {found.name}"
        yield Check("service", "warn" if found.troubles else "ok", " ".join(found.troubles) or fine)
