"""Which of a folder's files go out, going by their names, places and sizes."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sisobus.config.home import Home
from sisobus.domain.errors import Refused
from sisobus.domain.limits import MIB
from sisobus.publishing.copies import INDEX, STAMP

EXPORT_FILE = ".sisobus-export.json"
MOST_FILES = 20_000
MOST_FOLDERS = 50_000
FILE_BYTES = 25 * MIB
TOTAL_BYTES = 1024 * MIB
_CODE = ("_worker.js", "functions")
_NOT_SERVED = ("_routes.json", STAMP)


def holds_export(path: object) -> Refused:
    return Refused(
        "private_folder",
        f"{path} is or holds an export of a team. The operator's words, briefs, handoffs and costs are private. "
        "Publish a folder that has only the public files.",
    )


def _is_left_out(name: str) -> bool:
    return (name.startswith(".") and name != ".well-known") or name == "node_modules"


def _refuse_export_around(path: Path) -> None:
    for folder in (path, *path.parents):
        if os.path.lexists(folder / EXPORT_FILE):
            raise holds_export(folder)


class Folder:
    def __init__(self, folder: str, home: Home, team_file: str | None) -> None:
        self.files: dict[str, Path] = {}
        """Each public path, and the file to read for it."""
        self.left_out: list[str] = []
        if not os.path.isabs(folder):
            raise Refused("invalid_request", f"{folder} is a relative path, which the hub cannot place. Give it whole.")
        self.root, self._data = Path(os.path.realpath(folder)), Path(home.path)
        self._team_file = team_file and Path(os.path.realpath(team_file))
        self._size = self._folders = 0
        self._check_root()
        self._walk("", [self.root])
        for name in self.left_out:
            for path in _at_and_under(self.root / name):
                if path.name == EXPORT_FILE:
                    raise holds_export(path.parent)
                if path.is_symlink():
                    _refuse_export_around(Path(os.path.realpath(path)))
        if INDEX not in self.files:
            raise Refused("no_index", f"{self.root} has no {INDEX} at its top. Name the folder of the built site.")

    def _check_root(self) -> None:
        if not self.root.is_dir():
            raise Refused("no_folder", f"{self.root} is not a folder. Name the one that holds the site's {INDEX}.")
        if self.root.is_relative_to(self._data) or self._data.is_relative_to(self.root):
            raise Refused(
                "private_folder",
                f"{self.root} holds or is in the data folder, {self._data}, which has every team's log and secrets. "
                "Publish a folder that has only the public files.",
            )
        _refuse_export_around(self.root)

    def _walk(self, prefix: str, trail: list[Path]) -> None:
        if os.path.lexists(trail[-1] / EXPORT_FILE):
            raise holds_export(trail[-1])
        self._folders += 1
        if self._folders > MOST_FOLDERS:
            raise Refused("too_many_files", f"{self.root} has over {MOST_FOLDERS:,} folders. Publish fewer.")
        for entry in sorted(os.listdir(trail[-1])):
            name, path = prefix + entry, trail[-1] / entry
            if re.search(r"[\x00-\x1f\ud800-\udfff]", entry):
                raise Refused("unfit_file", f"The name {str(path)!a} is not plain UTF-8 text. Rename it.")
            if _is_left_out(entry) or name in _NOT_SERVED:
                self.left_out.append(name)
                continue
            if name.lower() in _CODE:
                raise Refused(
                    "unfit_file",
                    f"Pages takes {path} for code, and sisobus publishes only static files. "
                    "Remove or rename it, or deploy with wrangler yourself.",
                )
            target = self._follow(path, trail) if path.is_symlink() else path
            if target.is_dir():
                self._walk(f"{name}/", [*trail, target])
            else:
                self._add(name, target)

    def _follow(self, link: Path, trail: list[Path]) -> Path:
        target = Path(os.path.realpath(link))
        _refuse_export_around(target)
        if not target.is_relative_to(self.root):
            fault = "is outside the folder"
        elif any(map(_is_left_out, target.relative_to(self.root).parts)):
            fault = "is not to be published"
        elif target in trail:
            fault = "holds the link"
        elif not os.path.exists(target):
            fault = "does not exist"
        else:
            return target
        raise Refused("unfit_link", f"{link} links to {target}, which {fault}. Remove the link, or put a copy there.")

    def _add(self, name: str, path: Path) -> None:
        if not path.is_file():
            raise Refused("unfit_file", f"{path} is a pipe, socket or device. Remove it.")
        if path == self._team_file:
            raise Refused(
                "private_folder",
                f"{path} is the team's manifest, which is private, as is the charter beside it. "
                "Publish a folder that has only the public files.",
            )
        self.files[name] = path
        self._size += (size := path.stat().st_size)
        if size > FILE_BYTES:
            raise Refused("file_too_large", f"{path} is over Pages' limit of 25 MiB a file. Shrink or remove it.")
        if self._size > TOTAL_BYTES:
            raise Refused("folder_too_large", f"{self.root} is over the limit of 1 GiB. Publish less.")
        if len(self.files) > MOST_FILES - 2:
            raise Refused(
                "too_many_files",
                f"{self.root} is over Pages' limit of {MOST_FILES:,} files, with two of sisobus's. Publish fewer.",
            )


def _at_and_under(path: Path) -> Iterator[Path]:
    yield path
    if not path.is_symlink():
        yield from path.rglob("*")
