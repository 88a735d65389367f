"""Whether the companion repo is being kept."""

from collections.abc import Iterator

from sisobus.client.sync import Client
from sisobus.domain.companion.commands import ShowUpkeep
from sisobus.domain.names import some
from sisobus.domain.teams.state import Manifest
from sisobus.operations.checks import Check


def check(bus: Client, manifest: Manifest) -> Iterator[Check]:
    if (companion := manifest.companion) is None:
        return
    from sisobus.companion.export import check_place
    from sisobus.companion.folder import read_record

    name, upkeep = f"companion {bus.team}", bus.call(ShowUpkeep())
    check_place(companion.folder, manifest, companion.commit)
    if upkeep.trouble:
        yield Check(name, "fail", upkeep.trouble)
        return
    record, state = read_record(companion.folder), "is current" if upkeep.current else "is being brought up to date"
    left = record.left_alone if record else []
    if record and (stale := [path for path in left if path in record.files]):
        advice = "To get the export's version of one, move it away."
        yield Check(name, "warn", f"Changed by a person, and no longer kept current: {some(stale)}. {advice}")
    else:
        yield Check(name, "ok", f"{companion.folder} {state}" + (f"; left alone: {some(left)}" if left else ""))
