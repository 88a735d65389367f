"""Where staged copies are kept, and how one is known again."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from sisobus.config.home import Home
from sisobus.domain.publishing.commands import Contents, Facts
from sisobus.domain.publishing.state import Copy

INDEX = "index.html"
STAMP = "sisobus-publish.json"
"""It changes with any file, and no host rewrites it. It lists none, since some paths are meant to be hard to guess."""


class Shelf:
    def __init__(self, home: Home, team: str) -> None:
        folder = Path(home.file("teams", team, "publishing"))
        self.copies = folder / "copies"
        self.preview = folder / "preview"
        self.lock = str(folder / "lock")
        """Held from before a copy is made until its request is stored, and while unwanted copies are removed."""
        self.copies.mkdir(mode=0o700, parents=True, exist_ok=True)


class Staging(Struct, frozen=True):
    """What the hub asks of `python -m sisobus.publishing`."""

    home: str
    team: str
    facts: Facts
    folder: str | None
    allow: list[str]
    team_file: str | None
    keep: bool
    """Otherwise the files are only checked."""


class Staged(Struct, frozen=True):
    copy: Copy
    contents: Contents


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_of(hashes: Mapping[str, str]) -> str:
    return sha256(json.dumps(hashes, sort_keys=True).encode())


def hashes_in(folder: Path) -> dict[str, str]:
    return {str(file.relative_to(folder)): sha256(file.read_bytes()) for file in folder.rglob("*") if file.is_file()}
