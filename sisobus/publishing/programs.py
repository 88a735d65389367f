"""Finding wrangler."""

import os
import shutil

from sisobus.domain.errors import Refused
from sisobus.domain.teams.state import FrontPage

NEEDS = "wrangler 4 needs Node.js 22.19 or later on PATH."


def find_wrangler(front_page: FrontPage, path: str) -> str:
    # A relative entry would be taken from the hub's folder, not the caller's.
    absolute = os.pathsep.join(filter(os.path.isabs, path.split(os.pathsep)))
    if found := shutil.which(front_page.program or "wrangler", path=absolute):
        return found
    if front_page.program:
        raise Refused("no_wrangler", f"{front_page.program} cannot be run as wrangler. Correct front_page.program.")
    raise Refused(
        "no_wrangler",
        f"wrangler is not on PATH. Run `npm install -g wrangler`, or set front_page.program in team.yaml. {NEEDS}",
    )
