"""Making the copy that is deployed. The bytes that are checked are the bytes that are written."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from sisobus.config.home import Home
from sisobus.domain.publishing.commands import Contents, PublicFile
from sisobus.domain.publishing.state import Copy
from sisobus.pages.templates import render
from sisobus.publishing.copies import INDEX, STAMP, Shelf, Staged, Staging, digest_of, sha256
from sisobus.publishing.folder import Folder
from sisobus.publishing.privacy import SCRIPTS, Censor
from sisobus.transcripts.outgoing import redactor

NOT_FOUND = "404.html"

_File = tuple[str, bytes, bool]
"""Its public path, its content, and whether sisobus made it."""


def stage(asked: Staging) -> Staged:
    home = Home(asked.home)
    shelf, name = Shelf(home, asked.team), os.urandom(8).hex()
    if asked.folder:
        folder = Folder(asked.folder, home, asked.team_file)
        files, left_out, preview = _checked(folder, Censor(home, asked.team, asked.allow)), folder.left_out, None
    else:
        files, left_out, preview = _front_page(asked, home), [], None if asked.keep else shelf.preview
    try:
        written = _write(files, shelf.copies / name if asked.keep else preview)
    except BaseException:
        shutil.rmtree(shelf.copies / name, ignore_errors=True)
        raise
    hashes = {file.path: file.sha256 for file in written}
    copy = Copy(name, len(written), sum(file.size for file in written), hashes[INDEX], digest_of(hashes))
    return Staged(copy, Contents(written, left_out, str(preview / INDEX) if preview else None))


def _front_page(asked: Staging, home: Home) -> Iterator[_File]:
    clean = redactor(home, asked.team)
    facts = replace(asked.facts, name=clean(asked.facts.name), about=clean(asked.facts.about))
    yield INDEX, render("front.html", facts=facts).encode(), True
    yield _not_found()


def _checked(folder: Folder, censor: Censor) -> Iterator[_File]:
    for name, path in folder.files.items():
        censor.check(name, path, content := path.read_bytes())
        yield name, content, False
    # Without one Pages answers every path with the index page, which a site with scripts may need for its routes.
    if NOT_FOUND not in folder.files and not any(name.endswith(SCRIPTS) for name in folder.files):
        yield _not_found()


def _not_found() -> _File:
    return NOT_FOUND, render(NOT_FOUND).encode(), True


def _write(files: Iterable[_File], into: Path | None) -> list[PublicFile]:
    def put(name: str, content: bytes, added: bool) -> PublicFile:
        if into:
            (into / name).parent.mkdir(parents=True, exist_ok=True)
            (into / name).write_bytes(content)
        return PublicFile(name, len(content), sha256(content), added)

    written = [put(*file) for file in files]
    stamp = {"sha256": digest_of({file.path: file.sha256 for file in written})}
    return [*written, put(STAMP, json.dumps(stamp).encode() + b"\n", True)]
