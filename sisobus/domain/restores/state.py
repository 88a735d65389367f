from datetime import datetime

from msgspec import Struct

from sisobus.domain.installation.state import Service


class Hold(Struct, frozen=True):
    seq: int
    reason: str
    """It follows the words "team NAME"."""


class LastBackup(Struct, frozen=True):
    at: datetime
    file: str
    events: int


class Restores(Struct):
    hold: Hold | None = None
    suspended: dict[str, Service] = {}
    """By their hash, the service tokens that may have been revoked in what was lost. Only in the system log."""
    last_backup: LastBackup | None = None
    """Only in the system log."""
