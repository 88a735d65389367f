import os
import shlex
from collections.abc import Iterator

from sisobus.client.sync import Client
from sisobus.config import settings
from sisobus.domain.pager.commands import ShowPager
from sisobus.domain.teams.state import Manifest
from sisobus.operations.checks import Check, is_first_team


def check(bus: Client, manifest: Manifest) -> Iterator[Check]:
    if not is_first_team(bus) or not (found := bus.call(ShowPager())).channels:
        return
    program = shlex.split(settings.load(bus.home, {}).settings.pager_command)[0]
    if stuck := [page for page in found.owed if page.trouble]:
        since = min(page.at for page in stuck).astimezone()
        advice = "Mend the receiver, or set another. `sisobus pager test` tries it."
        yield Check("pager", "fail", f"Pages have waited since {since:%F %T}. {stuck[0].trouble} {advice}")
    elif program != settings.OFF and not (os.path.isfile(program) and os.access(program, os.X_OK)):
        yield Check("pager", "fail", f"{program} cannot be run. Correct it, or SISOBUS_PAGER_COMMAND.")
    else:
        yield Check("pager", "ok", f"by {' and '.join(found.channels)}")
