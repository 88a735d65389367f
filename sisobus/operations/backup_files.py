"""Which files of the data folder belong in a backup. What is not named here is left out, and the backup says so."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from sisobus.config.home import Home
from sisobus.domain.names import NAME

_KEPT = ("team.yaml", "CHARTER.md", "history", "transcripts", "screenshots", "publishing/copies")
"""Of a team's folder: what the log refers to, or cannot give again."""
_SECRET = ("links", "gate", "operator.token")
_REBUILT = ("chronicle", "publishing")
_MAY_RESTORE = re.compile(rf"(teams/{NAME}/({'|'.join(map(re.escape, (*_KEPT, 'env')))})|{'|'.join(_SECRET)})(/.+)?")


def may_restore(name: str) -> bool:
    return bool(_MAY_RESTORE.fullmatch(name)) and "\0" not in name and not {"", ".", ".."} & {*name.split("/")}


def _has_content(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists() and path.stat().st_size > 0


def _below(path: Path) -> Iterator[Path]:
    """A link is given and not followed, since it could lead to a secret."""
    if path.is_dir() and not path.is_symlink():
        for child in sorted(path.iterdir()):
            yield from _below(child)
    elif os.path.lexists(path):
        yield path


def choose(home: Home, teams: Collection[str], secrets: bool) -> tuple[list[str], list[str]]:
    """What goes in, and what is left out and cannot be rebuilt. Both are paths in the data folder."""
    root = Path(home.path)
    secret = [*_SECRET, *[f"teams/{team}/env" for team in teams]]
    wanted = [*[f"teams/{team}/{name}" for team in teams for name in _KEPT], *(secret if secrets else ())]
    others = [path for team in teams for path in root.glob(f"teams/{team}/*") if path.name not in _REBUILT]
    kept, left = [], [path for path in (*others, *map(root.joinpath, secret)) if _has_content(path)]
    left = [path for path in left if str(path.relative_to(root)) not in wanted]
    for path in (path for name in wanted for path in _below(root / name)):
        name = str(path.relative_to(root))
        if path.is_file() and not path.is_symlink() and name.isprintable():
            kept.append(name)
        else:
            left.append(path)
    return kept, sorted({os.fsencode(path.relative_to(root)).decode(errors="replace") for path in left})
