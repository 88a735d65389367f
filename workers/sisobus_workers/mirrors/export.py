"""Keeping the manifest's companion repo current, and committed."""

import logging
import time

from sisobus.companion.export import Export
from sisobus.domain.mirrors import Reflected
from sisobus.domain.names import some
from sisobus_workers.site import Site

logger = logging.getLogger(__name__)

HUB_SECONDS = 30
SHORTEST_PAUSE = 1
LONGEST_PAUSE = 60
MEMORY_SECONDS = 3600


class _Keeper:
    def __init__(self, site: Site, team: str, folder: str) -> None:
        self.folder, self._export = folder, Export(site.bus(team, HUB_SECONDS), folder)
        self._changes: list[float] = []
        self._left_alone: set[str] = set()

    def keep(self, commit: bool) -> Reflected:
        began = time.monotonic()
        done, now = self._export.run(commit), time.monotonic()
        if new := sorted({*done.left_alone} - self._left_alone):
            logger.warning("Left alone in %s, since a person wrote or changed them: %s", done.folder, some(new))
        self._left_alone = {*done.left_alone}
        self._changes = [at for at in self._changes if now - at < MEMORY_SECONDS] + [now] * bool(done.changed)
        # A lone change shows at once. A team that works all day gets a commit about every 40 seconds.
        return Reflected(pause=min(LONGEST_PAUSE, max(SHORTEST_PAUSE, now - began, len(self._changes) / 2)))


_keepers: dict[str, _Keeper] = {}


def reflect(site: Site, team: str, asked: bool) -> Reflected:
    if (companion := site.bus(team, HUB_SECONDS).setup().manifest.companion) is None:
        _keepers.pop(team, None)
        return Reflected()
    if team not in _keepers or _keepers[team].folder != companion.folder:
        _keepers[team] = _Keeper(site, team, companion.folder)
    return _keepers[team].keep(companion.commit)
