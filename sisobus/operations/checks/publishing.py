import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from sisobus.client.sync import Client
from sisobus.domain.errors import Refused
from sisobus.domain.publishing.commands import ShowPublication
from sisobus.domain.publishing.decide import CALLED_OFF
from sisobus.domain.teams.state import Manifest
from sisobus.operations.checks import Check


def check(bus: Client, manifest: Manifest) -> Iterator[Check]:
    if not (front_page := manifest.front_page):
        return
    from sisobus.publishing.account import Account
    from sisobus.publishing.project import live_url
    from sisobus.publishing.web import Setback
    from sisobus.publishing.wrangler import Wrangler

    def wrangler() -> str:
        with tempfile.TemporaryDirectory() as scratch:
            found = Wrangler(front_page, os.environ.get("PATH", os.defpath), Path(scratch), str)
            return f"{found.program}, version {found.version()}"

    def project() -> str:
        return f"Pages project {front_page.project}, at {live_url(Account(bus.home, bus.team or ''), front_page)}"

    parts: dict[str, Callable[[], str]] = {"wrangler": wrangler, "publishing": project}
    for name, look in parts.items():
        try:
            yield Check(f"{name} {bus.team}", "ok", look())
        except (Refused, Setback, OSError) as error:
            yield Check(f"{name} {bus.team}", "fail", str(error))
    if (last := bus.call(ShowPublication())) and last.reason and last.code not in CALLED_OFF:
        yield Check(f"publishing {bus.team}", "warn", f"The last publication is not live. {last.reason}")
