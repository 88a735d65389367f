"""Paths and patterns. A file has one name, its path in the repository's own checkout, whichever workspace holds it."""

import posixpath
import re
from collections.abc import Iterable

from sisobus.domain.agents.roster import lineage
from sisobus.domain.state import State
from sisobus.domain.teams.state import Repository


def inside(folder: str, path: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def canonical(path: str, base: str, state: State) -> str:
    path = posixpath.normpath(posixpath.join(base or "/", path))
    for workspace in state.workspaces.values():
        if inside(workspace.path, path):
            return workspace.repository.path + path.removeprefix(workspace.path)
    return path


def _matches(path: str, *patterns: str) -> bool:
    """Only `*`, `**` and `?` are special, since `app/[id]` is an ordinary name."""
    from wcmatch import glob  # Every worker loads this module, and none matches a path.

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX
    return glob.globmatch(path, [re.sub(r"[\[\]\\]", r"\\\g<0>", pattern) for pattern in patterns], flags=flags)


def covers(pattern: str, path: str) -> bool:
    """A folder covers what is in it."""
    if inside(pattern, path):
        return True
    return bool(re.search("[*?]", pattern)) and _matches(path, pattern, f"{pattern}/**")


def _may_meet(one: str, other: str) -> bool:
    """Two names, either of which may be a pattern."""
    endings = [re.split("[*?]", name)[-1] for name in (one, other)]
    if endings[0] != one and endings[1] != other:
        return endings[0].endswith(endings[1]) or endings[1].endswith(endings[0])
    return one == other or _matches(one, other) or _matches(other, one)


def overlap(one: str, other: str) -> bool:
    """Whether a file might be covered by both. Where it cannot tell, it says yes."""
    names = [path.rstrip("/").split("/") for path in (one, other)]
    for left, right in zip(*names, strict=False):
        if "**" in (left, right):
            last = [path[-1] for path in names]
            return not all(re.search(r".\.[A-Za-z]\w*$", name) for name in last) or _may_meet(*last)
        if left != right and not _may_meet(left, right):
            return False
    return True


def repository_of(path: str, state: State) -> Repository | None:
    holding = [one for one in state.manifest.repositories.values() if inside(one.path, path)]
    return max(holding, key=lambda one: len(one.path), default=None)


def folder_of(name: str, state: State) -> str:
    """What an agent's relative paths start from: the workspace of its task, or else its folder."""
    for above in lineage(name, state):
        for task, workspace in state.workspaces.items():
            if task in state.board.open and state.board.open[task].assignee == above:
                return workspace.path
        if (agent := state.agents.get(above)) and agent.launch:
            return agent.launch.cwd
    return next((one.path for one in state.manifest.repositories.values()), "")


def resolve(paths: Iterable[str], name: str, state: State) -> tuple[str, ...]:
    base = folder_of(name, state)
    return tuple(dict.fromkeys(canonical(path, base, state) for path in paths))
