"""A worker's installation: where its pane hosts are, and where a life may leave small files."""

import hashlib
import os
import pwd
import stat
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from typing import TypeVar

from sisobus.client.sync import Client
from sisobus.config.home import Home
from sisobus.config.worker import WorkerSetup
from sisobus.domain.agents.state import Place
from sisobus.domain.ids import life_tag
from sisobus_workers.panes.herdr import Herdr
from sisobus_workers.panes.host import PaneError, PaneHost
from sisobus_workers.panes.tmux import Tmux

T = TypeVar("T")

PROMPT_SECONDS = 0.5
SHUN_SECONDS = 5


class Sluggish(Exception):
    """Something is slow to answer. Nothing was done, and the patient worker is to take over."""


class Site:
    def __init__(self, setup: WorkerSetup) -> None:
        self.setup = setup
        self.home = Home(setup.home)
        self.bus = cache(self._connect)
        self.host = cache(self._host)
        self._shunned: dict[object, float] = {}

    def _connect(self, team: str | None, timeout: float = 2) -> Client:
        return Client(team, self.setup.token, home=self.home.path, timeout=timeout, autostart=False)

    def _host(self, place: Place) -> PaneHost:
        if place.host == "herdr":
            return Herdr(place.socket)
        return Tmux(self.setup.tmux, place.socket or self.home.tmux_socket)

    def promptly(self, whom: object, ask: Callable[[], T]) -> T:
        """The answer to a question that changes nothing, unless this worker would keep others waiting for it."""
        if self.setup.patient:
            return ask()
        if time.monotonic() < self._shunned.get(whom, 0):
            raise Sluggish
        asking = ThreadPoolExecutor(1)
        answer = asking.submit(ask)
        asking.shutdown(wait=False)
        if not wait([answer], PROMPT_SECONDS).done:
            self._shunned[whom] = time.monotonic() + SHUN_SECONDS
            raise Sluggish
        return answer.result()

    def tag(self, team: str, agent: str, life: str) -> str:
        return life_tag(self.setup.installation, team, agent, life)

    def scratch(self, tag: str, user: str | None) -> str:
        """The start of the paths of a life's own files. It is short, since one of them is a socket."""
        folder = self.home.run
        if user and (account := pwd.getpwnam(user)).pw_uid != os.getuid():
            folder = f"/tmp/sisobus-{account.pw_uid}-{self.home.fingerprint()}"
            with suppress(FileExistsError):
                os.mkdir(folder, 0o700)
                os.chown(folder, account.pw_uid, account.pw_gid, follow_symlinks=False)
            found = os.lstat(folder)
            if found.st_uid != account.pw_uid or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
                raise PaneError(f"{folder} must be a folder of {user}'s, with mode 0700. Remove it.")
        return f"{folder}/{hashlib.sha256(tag.encode()).hexdigest()[:9]}"
