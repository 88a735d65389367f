from collections.abc import Iterator

from sisobus.client.sync import Client
from sisobus.domain.archive.commands import ShowArchive
from sisobus.domain.teams.state import Manifest
from sisobus.operations.checks import Check

MANY_EVENTS = 1_000_000


def check(bus: Client, manifest: Manifest) -> Iterator[Check]:
    for one in bus.call(ShowArchive()):
        name = f"archive {one.team}"
        if one.trouble:
            yield Check(name, "fail", one.trouble)
        elif one.in_redis > MANY_EVENTS:
            advice = "Set SISOBUS_ARCHIVE to a folder that every hub can read, or lower SISOBUS_ARCHIVE_KEEP."
            yield Check(name, "warn", f"{one.in_redis:,} events are in Redis's memory. {advice}")
        elif one.files:
            yield Check(name, "ok", f"{one.archived:,} events in {one.folder}")
