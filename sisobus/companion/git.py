"""Committing an export's own files, and keeping them out of any repository that is not theirs.

Commits are made with git's plumbing from an index of our own, so no hook runs and nothing staged goes along.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from sisobus.companion.folder import RECORD
from sisobus.domain.errors import Refused
from sisobus.domain.names import some

_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.safecrlf=false", "core.splitIndex=false")
_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "sisobus"), ("EMAIL", "sisobus@localhost"))
}
_IN_PROGRESS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
LOOSE_KIB = 50_000
"""git itself packs only by the number of objects, and each of our commits adds a few large ones."""


def check_installed() -> None:
    if not shutil.which("git"):
        raise Refused("missing_program", "git is not on PATH. An export needs it to commit or to link. Install it.")


def _git(folder: str, *words: str, paths: Iterable[str] = (), index: str = "", may_fail: bool = False) -> str:
    check_installed()
    env = {name: value for name, value in os.environ.items() if not re.match("GIT_(?!CONFIG_|EXEC_PATH)", name)}
    done = subprocess.run(
        ["git", "-C", folder, *[word for setting in _SETTINGS for word in ("-c", setting)], *words],
        input=b"".join(os.fsencode(path) + b"\0" for path in paths),
        env=env | _IDENTITY | ({"GIT_INDEX_FILE": index} if index else {}),
        capture_output=True,
        umask=0o077,
    )
    if done.returncode and not may_fail:
        said = " ".join(done.stderr.decode(errors="replace").split())[:500].rstrip(".")
        raise Refused("git_failed", f"`git {words[0]}` failed in {folder}: {said}. Put that right, and export again.")
    return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


def _names(listing: str) -> list[str]:
    return listing.split("\0")[:-1]


def top_of(folder: str) -> str:
    """That of the checkout which holds it, or nothing."""
    return _git(folder, "rev-parse", "--show-toplevel", may_fail=True)


def _exclusion(top: str, path: str) -> tuple[Path, bytes]:
    """A file that is itself never committed, and the line in it that hides the path."""
    pattern = os.fsencode("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", os.path.relpath(path, top)).replace("\n", "?"))
    return Path(top, _git(top, "rev-parse", "--git-path", "info/exclude")), pattern


def _lines(file: Path) -> list[bytes]:
    return file.read_bytes().splitlines(keepends=True) if file.exists() else []


def _bare(line: bytes) -> bytes:
    return line.rstrip(b"\r\n")


def exclude(path: str) -> None:
    """From the checkout that holds it, if one does, unless a person has put the export there on purpose."""
    if not (top := top_of(os.path.dirname(path))):
        return
    (file, pattern), prefix = _exclusion(top, path), f"{os.path.relpath(path, top)}/"
    listed = _names(_git(top, "ls-files", "-z", "--", f":(literal){prefix}"))
    tracked = [name for name in listed if name.startswith(prefix)]  # A submodule is listed by its own name.
    if prefix + RECORD in tracked or pattern in map(_bare, lines := _lines(file)):
        return
    if tracked:
        raise Refused(
            "code_repository",
            f"{path} holds files of the repository {top}, such as {tracked[0]}. An export is private, and to hide it "
            "from git would hide your new files there too. Name a folder of its own.",
        )
    file.parent.mkdir(exist_ok=True)
    with file.open("ab") as end:
        end.write(b"\n" * any(not line.endswith(b"\n") for line in lines[-1:]) + pattern + b"\n")


def _include(folder: str) -> None:
    file, pattern = _exclusion(top_of(folder), folder)
    if pattern in map(_bare, lines := _lines(file)):
        file.write_bytes(b"".join(line for line in lines if _bare(line) != pattern))


def prepare(folder: str) -> str:
    """The branch to commit to. It becomes a repository, unless a person has committed it to the one around it."""
    if top_of(folder) != folder:
        if _git(folder, "ls-tree", "HEAD", RECORD, may_fail=True):
            _include(folder)  # While it is hidden, each of its files counts as ignored.
        else:
            exclude(folder)
            _git(folder, "init", "--quiet")
    repository = _git(folder, "rev-parse", "--absolute-git-dir")
    branch = _git(folder, "symbolic-ref", "--quiet", "HEAD", may_fail=True)
    if not branch or any(os.path.exists(f"{repository}/{name}") for name in _IN_PROGRESS):
        raise Refused(
            "git_busy",
            f"{folder} is in a merge or a rebase, or on no branch, so nothing there was changed. "
            "Finish that, or check out a branch.",
        )
    return branch


def _entries(folder: str, index: str = "") -> dict[str, str]:
    listed = (entry.partition("\t") for entry in _names(_git(folder, "ls-files", "--stage", "-z", index=index)))
    return {path: facts for facts, _, path in listed}


def _differing(folder: str, tree: str, index: str = "") -> set[str]:
    return {*_names(_git(folder, "diff-index", "--cached", "--name-only", "--relative", "-z", tree, index=index))}


def commit(folder: str, branch: str, own: Collection[str]) -> str | None:
    """The commit, if any of these files differs from HEAD."""
    index = f"{_git(folder, 'rev-parse', '--absolute-git-dir')}/sisobus-index-{os.stat(folder).st_ino}"
    with suppress(FileNotFoundError):  # The caller holds the folder's lock, so a kill left this one.
        os.unlink(f"{index}.lock")
    head = _git(folder, "rev-parse", "--quiet", "--verify", branch, may_fail=True)
    base = head or _git(folder, "mktree")
    if staged := _differing(folder, base).intersection(own):
        theirs, ours = _entries(folder), _entries(folder, index)
        staged = {path for path in staged if theirs.get(path) != ours.get(path)}  # The rest we staged before a kill.
    ignored = _names(_git(folder, "check-ignore", "--no-index", "--stdin", "-z", paths=own, may_fail=True))
    update = ("update-index", "--add", "--remove", "-z", "--stdin")
    _git(folder, "read-tree", "--reset", base, index=index)
    _git(folder, *update, paths=sorted({*own}.difference(ignored)), index=index)
    if not (changed := sorted(_differing(folder, base, index))):
        return None
    listed = some(sorted({path.partition("/")[0] for path in changed} - {RECORD})) or RECORD
    tree, parent = _git(folder, "write-tree", index=index), ("-p", head) if head else ()
    made = _git(folder, "commit-tree", "--no-gpg-sign", *parent, "-m", "Update the export", "-m", listed, tree)
    _git(folder, *update, paths=[path for path in changed if path not in staged])
    _git(folder, "update-ref", "-m", "sisobus export", branch, made, head)
    if int(_git(folder, "count-objects").split()[2]) > LOOSE_KIB:
        _git(folder, "repack", "-d", "-q", may_fail=True)
    return made
