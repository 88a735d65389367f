"""When a link's peer was last heard from. That changes too often to be an event, so it is the time of a file."""

import os
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from sisobus.domain.errors import Refused, SisobusError
from sisobus.domain.links.protocol import POLL_SECONDS
from sisobus.domain.names import first_line

SILENT_SECONDS = 2 * POLL_SECONDS


class Contact:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.teams: list[str] = []
        self.trouble = ""
        self.last: datetime | None = None
        self._file = Path(folder, "contact")
        self._refused = False
        self._heard = self._noted = 0.0
        with suppress(OSError):
            self.last = datetime.fromtimestamp(self._file.stat().st_mtime, UTC)

    def made(self, teams: list[str] | None = None) -> None:
        self.teams, self.trouble = teams or self.teams, ""
        self._heard, self.last = time.time(), datetime.now(UTC)
        if abs(self._heard - self._noted) > POLL_SECONDS / 2:
            self._noted = self._heard
            with suppress(OSError):
                os.makedirs(self.folder, mode=0o700, exist_ok=True)
                self._file.touch(mode=0o600)

    def lost(self, error: SisobusError) -> bool:
        """Whether the reason is news."""
        before, self.trouble = self.trouble, first_line(error.message, 500)
        self._refused = isinstance(error, Refused)
        return before != self.trouble

    def state(self, calls: bool) -> Literal["connected", "connecting", "away", "refused"]:
        if self.trouble:
            return "refused" if self._refused else "away"
        if time.time() - self._heard < SILENT_SECONDS:
            return "connected"
        return "connecting" if calls else "away"
