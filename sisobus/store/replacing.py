"""Replacing entries of a log, to erase or to mend them. A stream cannot be edited, so it is copied and swapped."""

import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from importlib.resources import files
from typing import Any
from zlib import crc32

from redis import ResponseError

from sisobus.domain.archive.events import ArchiveSealed
from sisobus.domain.archive.state import Segment
from sisobus.domain.errors import NotNow, Refused, SisobusError
from sisobus.store import codec, lease, segments, survey
from sisobus.store.codec import Fields
from sisobus.store.keys import LEASE, copy_key
from sisobus.store.reader import Reader
from sisobus.store.shelf import Shelf, off_the_loop

STEP_BYTES = 1 << 20
_SCRIPT = files(__package__).joinpath("replacing.lua").read_bytes()

Recorder = Callable[[ArchiveSealed], Awaitable[object]]
"""Appends the event to the log."""


async def replace(reader: Reader, holder: str, entries: Mapping[int, Fields], record: Recorder | None = None) -> None:
    """Make the log hold these entries, whatever it has in their places. Appends and reads may go on meanwhile.

    It needs no loaded state. A sealed file is made again from these and from what can still be read of it. If that is
    not what the log lists, it needs `record`, and the old file is left for `archiving.tidy`. After a kill, repeat it.
    """
    commits = {seq: _checked(reader.team, seq, fields) for seq, fields in entries.items()}
    async with reader.changing:
        try:
            shelf = await survey.shelf_of(reader)  # If the list of files is damaged, all goes into Redis.
            end = shelf.trimmed
            if newer := sorted(seq for seq in commits if seq > end):
                await _in_the_stream(reader, holder, newer, entries)
            if older := [seq for seq in commits if seq <= end]:
                await _in_the_files(shelf, {shelf.file_with(seq) for seq in older}, entries, record)
            reader.damage = None
        finally:
            reader.forget()
            reader.edition += 1


def _checked(team: str, seq: int, fields: Fields) -> str:
    return codec.decode_fields(team, [fields], seq)[0][0].commit


async def _in_the_files(
    shelf: Shelf, old: set[Segment], entries: Mapping[int, Fields], record: Recorder | None
) -> None:
    assert shelf.sealed is not None
    made = {one: await off_the_loop(partial(_remake, shelf, one, entries)) for one in old}
    if changed := [one for one in old if made[one] != one]:
        if record is None:
            for one in changed:
                shelf.path_of(made[one]).unlink()
            raise Refused(
                "other_events",
                f"Events {changed[0].first} to {changed[0].last} of team {shelf.team} are not those that were "
                "archived: they are of another history, or from before an erasure. Use a later copy.",
            )
        listed = tuple(made.get(one, one) for one in shelf.files)
        await record(ArchiveSealed(listed, shelf.sealed.shelf, shelf.sealed.folder))


def _remake(shelf: Shelf, old: Segment, entries: Mapping[int, Fields]) -> Segment:
    seqs = range(old.first, old.last + 1)
    kept = iter(shelf.pick([seq for seq in seqs if seq not in entries], sys.maxsize))
    whole = [entries.get(seq) or next(kept) for seq in seqs]
    name = segments.name_for(old.first, old.last, _checked(shelf.team, old.last, whole[-1]))
    try:
        return segments.write(shelf.path_of(old).parent, name, old.first, whole, like=old)
    except OSError as error:
        raise unwritable(error) from error


def summed(text: bytes, body: bytes) -> Fields:
    return text, body, b"%08x %08x" % (crc32(text), crc32(body))


def unwritable(error: OSError) -> NotNow:
    return NotNow(
        "archive_unavailable",
        f"The archive cannot be written: {error}. No event was lost. Free some space, or check that folder's mount "
        "and owner.",
    )


def _runs(seqs: list[int], entries: Mapping[int, Fields]) -> Iterator[list[int]]:
    """Neighbours go together, as many as fit in a step."""
    run, size = list[int](), 0
    for seq in seqs:
        if run and (seq != run[-1] + 1 or size >= STEP_BYTES):
            yield run
            run, size = [], 0
        run.append(seq)
        size += 1024 + len(entries[seq][1])
    yield run


async def _in_the_stream(reader: Reader, holder: str, seqs: list[int], entries: Mapping[int, Fields]) -> None:
    store, keys, length = reader.store, (LEASE, reader.key, copy_key(reader.team)), 0

    async def step(*words: Any) -> bytes:
        nonlocal length
        reply = await store.call("EVAL", _SCRIPT, len(keys), *keys, holder, length, *words)
        if reply == b"lease":
            raise lease.held_elsewhere()
        if reply == b"copy":
            raise NotNow("out_of_step", f"Redis lost the copy of team {reader.team}'s log midway. Try again.")
        length, onward = reply
        return bytes(onward)

    async def copy(first: int, last: int | str) -> None:
        onward = b"%d" % first
        while onward:
            onward = await step("copy", onward, last)

    try:
        await store.call("UNLINK", keys[2])
        reached = 0
        for run in _runs(seqs, entries):
            if run[0] > reached + 1:
                await copy(reached + 1, run[0] - 1)
            await step("put", *[word for seq in run for word in (b"%d-0" % seq, *entries[seq])])
            reached = run[-1]
        await copy(reached + 1, "+")
    except ResponseError as error:
        with suppress(SisobusError, ResponseError):
            await store.call("UNLINK", keys[2])
        raise NotNow(
            "store_refused",
            f"Redis refused to copy the log of team {reader.team}: {error}. It needs room for the log twice, "
            "which `sisobus archive` makes.",
        ) from error
