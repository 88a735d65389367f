"""Bringing a folder's intents, briefs and handoffs into a team, in the order in which they were written."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from datetime import tzinfo
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sisobus.client.sync import Client
from sisobus.companion import reading
from sisobus.companion.export import LINK
from sisobus.companion.reading import Read
from sisobus.domain.companion.commands import BATCH, ImportItems, ItemKind
from sisobus.domain.errors import Refused
from sisobus.domain.names import quoted, some

BATCH_BYTES = 1 << 20
_KINDS: dict[str, ItemKind] = {"intent": "intent", "brief": "brief", "handoff": "handoff"}
_ENDINGS = (".md", ".markdown", ".txt")
_NO_ITEMS = ("agents.md", "claude.md", "index.md", "readme.md", "template.md", "_template.md", "intents.json")


class Imported(Struct):
    team: str
    folder: str
    intents: int = 0
    briefs: int = 0
    handoffs: int = 0
    unchanged: int = 0
    """The team had these already."""
    undated: list[str] = []
    """These got the time at which their file was last changed."""
    unlinked: list[str] = []
    """Each cites an intent that is not in the folder."""
    skipped_files: list[str] = []
    """They are neither Markdown nor text."""
    bad_files: dict[str, str] = {}
    """Each with what is wrong."""


def _shelves(top: Path) -> list[tuple[Path, ItemKind]]:
    found = [(path, _KINDS.get(path.name.lower().removesuffix("s"))) for path in sorted(top.iterdir())]
    return [(path, kind) for path, kind in found if kind and path.is_dir()]


def _top_of(folder: str) -> Path:
    if not (named := Path(folder)).is_dir():
        raise Refused("not_a_folder", f"{folder} is not a folder. Name the top folder of a companion repo.")
    for top in (named, named / LINK):
        if top.is_dir() and _shelves(top):
            return top.resolve()
    raise Refused(
        "nothing_to_import", f"{folder} has none of intent/, briefs/ and handoffs/. Name the folder that holds those."
    )


def _inside(path: Path) -> Iterator[Path]:
    """A folder that is a link, or cannot be listed, comes as if it were a file, so that it is named."""
    if path.is_symlink() or not path.is_dir() or not os.access(path, os.R_OK | os.X_OK):
        yield path
        return
    for one in sorted(os.listdir(path)):
        if not one.startswith(".") and one.lower() not in _NO_ITEMS:
            yield from _inside(path / one)


def _read_all(top: Path, zone: tzinfo, done: Imported) -> Iterator[Read]:
    for shelf, kind in _shelves(top):
        for path in _inside(shelf):
            # The name goes to the hub, which takes only UTF-8.
            name = unicodedata.normalize("NFC", os.fsencode(path.relative_to(top)).decode(errors="replace"))
            if path.is_symlink() or not path.is_file():
                done.bad_files[name] = "It is a link, or no file or folder that can be read. Put a copy in its place."
            elif path.suffix.lower() not in _ENDINGS:
                done.skipped_files.append(name)
            else:
                try:
                    yield reading.read(path, name, kind, zone)
                except Refused as error:
                    done.bad_files[name] = error.message


def _plain_name(cited: str) -> str:
    """Without the brackets, quotes, folders and ending with which people write a link to a file."""
    name = unicodedata.normalize("NFC", cited).rpartition("](")[2].rpartition("/")[2].strip(" []()\"'").lower()
    stem, ending = os.path.splitext(name)
    return stem if ending in _ENDINGS else name


class _Intents:
    def __init__(self, every: list[Read]) -> None:
        self._named = defaultdict[str, dict[int, dict[str, str]]](dict)
        """For each name and how sure a name it is, the intents' paths by their origins."""
        for one in every:
            for rank, name in enumerate(one.names if one.item.kind == "intent" else ()):
                self._named[_plain_name(name)].setdefault(rank, {})[one.item.origin] = one.path
        self._named.pop("", None)

    def cited_in(self, cites: str) -> list[str | None]:
        """Their origins, with None for each that is not there."""
        names = [_plain_name(one) for one in re.split(r",|(?:^|\n)\s*- ", cites)]
        if not self._named.keys() >= {*names} and _plain_name(cites) in self._named and "," in _plain_name(cites):
            names = [_plain_name(cites)]  # A file's name may have a comma.
        return [self._origin(name) for name in names if name]

    def _origin(self, name: str) -> str | None:
        if not (ranks := self._named.get(name)):
            return None
        if len(paths := ranks[min(ranks)]) > 1:
            raise Refused(
                "bad_file", f"Its intent, {quoted(name)}, may be any of {some(paths.values(), 3)}. Give the whole name."
            )
        return next(iter(paths))


def _linked(read: list[Read], done: Imported) -> list[Read]:
    """Each once, with the intent that it cites. Where a person's file has been exported too, that knows more."""
    intents, bad, briefed, every = _Intents(read), done.bad_files, set[str | None](), list[Read]()
    for one in read:
        try:
            origins = intents.cited_in(one.cites) if one.item.kind != "intent" else []
        except Refused as error:
            bad[one.path] = error.message
            continue
        one.item = replace(one.item, intent=next(filter(None, origins), None))
        done.unlinked += [one.path] * (None in origins)
        briefed.update(origins)
        every.append(one)
    for one in every:
        if one.item.status is None and one.item.origin in briefed:
            one.item = replace(one.item, status="covered")
    single = dict[str, Read]()
    for one in sorted(every, key=lambda one: not one.exported):
        first = single.setdefault(one.item.origin, one)
        if one.exported and one.item.text != first.item.text:
            bad[one.path] = f"It has the id of {first.path!r}, with other words. Remove the front matter of the copy."
    # Words that were said in one instant keep the order of their ids, in which m9 comes before m10.
    return sorted(single.values(), key=lambda one: (one.item.at, len(one.path) * one.exported, one.path))


def _batches(every: list[Read]) -> Iterator[list[Read]]:
    batch, size = list[Read](), 0
    for one in every:
        size += (own := len(msgspec.json.encode(one.item)))
        if batch and (len(batch) == BATCH or size > BATCH_BYTES):
            yield batch
            batch, size = [], own
        batch.append(one)
    yield from [batch] if batch else []


def import_folder(bus: Client, folder: str, zone: tzinfo, key: str | None = None) -> Imported:
    top = _top_of(folder)
    bus.call(ImportItems([]))  # Whoever may not import is refused before anything is read.
    done = Imported(bus.setup().team, str(top))
    every = _linked(list(_read_all(top, zone, done)), done)
    done.undated = [one.path for one in every if one.undated]
    for number, batch in enumerate(_batches(every)):
        try:
            added = bus.call(ImportItems([one.item for one in batch], key=key and f"{key}/{number}"))
        except Refused as error:
            if error.code != "request_too_large":
                raise
            done.bad_files[batch[0].path] = "It is more than the hub takes at once. Split it into several files."
            continue
        done.intents += added.intents
        done.briefs += added.briefs
        done.handoffs += added.handoffs
        done.unchanged += len(batch) - added.intents - added.briefs - added.handoffs
    return done
