"""Moving one log's old events into files: write a file, put it on the log, and only then trim."""

import sys
from functools import partial
from pathlib import Path

from redis import ResponseError

from sisobus.domain.archive.commands import Seal, Shelved
from sisobus.domain.archive.decide import is_due
from sisobus.domain.archive.events import ArchiveSealed
from sisobus.domain.archive.state import Segment
from sisobus.domain.command import THE_HUB
from sisobus.domain.errors import NotNow, Refused, SisobusError
from sisobus.domain.event import type_of
from sisobus.domain.restores.events import LogRestored
from sisobus.hub.bus import Bus
from sisobus.hub.writer import Writer
from sisobus.store import archiving
from sisobus.store.replacing import unwritable
from sisobus.store.shelf import Shelf, off_the_loop

KEEP_BYTES = 256 << 20
"""A log that takes more of Redis's memory is archived down to half of this, however few its events."""


def no_archive() -> Refused:
    return Refused(
        "no_archive",
        "This Redis may outlive this machine, so events leave it only for a folder that every hub can read. "
        "Run `sisobus down`, then `SISOBUS_ARCHIVE=/that/folder sisobus up`.",
    )


class Archiver:
    def __init__(self, bus: Bus, writer: Writer) -> None:
        self._bus, self._writer, self._reader = bus, writer, writer.reader
        self._holder, self._folder = bus.shared.holder, bus.store.archive

    async def record(self, sealed: ArchiveSealed) -> int:
        command = Seal(sealed.files, sealed.shelf, sealed.folder)
        return int((await self._bus.write(self._writer, command, THE_HUB)).events[0].seq)

    async def is_due(self, keep: int) -> bool:
        floor, memory = await self._reader.first_seq(), await archiving.memory_of(self._reader)
        state = await self._writer.settled()
        archive = state.archive
        has_moved = floor > 1 and archive.files and archive.folder != self._folder
        is_half_done = archive.files and archive.files[-1].first == floor > 1
        return bool(has_moved or is_half_done or memory > KEEP_BYTES or is_due(state, floor, keep))

    async def run(self, keep: int) -> int:
        """Returns how many events have left Redis. With `keep` at its largest, it only finishes what was begun."""
        if self._folder is None:
            raise no_archive()
        async with self._reader.changing:
            try:
                floor = await self._reader.first_seq()
                await self._move(self._folder, keep)
                return await self._reader.first_seq() - floor
            except OSError as error:
                raise unwritable(error) from error
            except ResponseError as error:
                raise NotNow("store_refused", f"Redis refused to trim: {error}. Run `sisobus doctor`.") from error

    async def _shelf_name(self, shelf: Shelf) -> str:
        """A restored log gets a shelf of its own, since the installation that it was copied from may live on."""
        if shelf.sealed:
            return shelf.sealed.shelf
        restores = self._writer.projection.index.find(type_of(LogRestored))
        [(origin, _)] = await self._reader.get(restores[-1:] or [1])
        return f"{self._writer.team}-{origin.commit}"

    async def _move(self, folder: str, keep: int) -> None:
        reader, state = self._reader, await self._writer.settled()
        head, listed, recorded = state.seq, state.archive.files, (state.archive.shelf, state.archive.folder)
        seals = self._writer.projection.index.find(type_of(ArchiveSealed), await reader.first_seq() - 1)
        shelf = await reader.shelf()
        name, files = await self._shelf_name(shelf), list(shelf.files)
        await off_the_loop(partial(archiving.gather, shelf, Path(folder, name)))
        if recorded[0] == name:
            files += await self._finish_trims(listed[len(files) :], ArchiveSealed(listed, *recorded), seals)
        if files and recorded[1] != folder:
            await self.record(ArchiveSealed(tuple(files), name, folder))
        upto = head - keep
        is_heavy = keep < sys.maxsize and await archiving.memory_of(reader) > KEEP_BYTES
        while True:
            floor = await reader.first_seq()
            is_heavy = is_heavy and await archiving.memory_of(reader) > KEEP_BYTES // 2
            last = head if is_heavy else upto
            if last < floor or {*range(floor, min(last, floor + len(seals)) + 1)} <= {*seals}:
                break  # Or each run would archive the record of the one before.
            if floor != (files[-1].last + 1 if files else 1):
                await reader.get([floor - 1])  # Someone else has trimmed the log. This says what is missing.
                raise NotNow("out_of_step", f"The log of team {reader.team} changed behind the hub's back. Try again.")
            files.append(await archiving.write_next(reader, Path(folder, name), floor, last))
            seal = await self.record(ArchiveSealed(tuple(files), name, folder))
            await archiving.trim(reader, self._holder, files[-1], seal)
        await self._tidy()

    async def _finish_trims(
        self, listed: tuple[Segment, ...], sealed: ArchiveSealed, seals: list[int]
    ) -> list[Segment]:
        """For files that are on the log and whose events are still in Redis. Any that is not sound is made anew."""
        done: list[Segment] = []
        for segment in listed:
            if sealed.folder != self._folder or not await archiving.is_sound(self._reader, sealed, segment):
                break
            await archiving.trim(self._reader, self._holder, segment, seals[-1])
            done.append(segment)
        return done

    async def _tidy(self) -> None:
        shelf = await self._reader.shelf()
        name = await self._shelf_name(shelf)
        # An earlier folder outside the data folder is left as it is: a copy of this installation may be using it.
        ours = {self._folder or (shelf.sealed.folder if shelf.sealed else None), self._bus.home.file("archive")}
        await archiving.tidy(self._reader, self._holder, [Path(folder, name) for folder in ours if folder])

    async def tidy(self) -> None:
        async with self._reader.changing:
            await self._tidy()

    async def status(self, trouble: str | None = None, moved: int = 0) -> Shelved:
        shelf, last = await self._reader.shelf(), await self._reader.last_seq()
        try:
            for segment in shelf.files:
                await off_the_loop(partial(shelf.check, segment))
        except SisobusError as error:
            trouble = error.message
        folder = self._folder or (shelf.sealed.folder if shelf.sealed else None)
        size = sum(one.size for one in shelf.files)
        return Shelved(self._writer.team, shelf.end, last - shelf.end, len(shelf.files), size, folder, moved, trouble)
