"""Taking and checking a backup, in the caller's process so that the hub goes on serving."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from sisobus.client.sync import Client
from sisobus.domain import rules
from sisobus.domain.errors import Damaged, NotNow, Refused, SisobusError
from sisobus.domain.names import SYSTEM, some
from sisobus.domain.restores.commands import CheckLog, Cut, RecordBackup, TakeCut
from sisobus.domain.state import Head, State
from sisobus.operations import backup_files
from sisobus.operations.offline import beside_the_hub, check_local
from sisobus.store import backups
from sisobus.store.backups import Backup, Contents, StoredLog
from sisobus.store.codec import Fields
from sisobus.store.reader import Reader

Progress = Callable[[int, int], None]
"""It is told the events of each page, and of the whole."""


class Summary(Struct, frozen=True):
    file: str
    bytes: int
    id: str
    installation: str
    taken: datetime
    events: dict[str, int]
    """By log."""
    cut_short: list[str]
    files: int
    secrets: bool
    left_out: list[str]


def summary(path: str, of: Contents) -> Summary:
    events = {name: log.head.seq for name, log in of.logs.items()}
    short = [name for name, log in of.logs.items() if log.cut_short]
    size = os.path.getsize(path)
    return Summary(path, size, of.id, of.installation, of.taken, events, short, len(of.files), of.secrets, of.left_out)


def verify(backup: Backup, progress: Progress) -> dict[str, State]:
    """Check every byte, and fold every log."""
    contents, states = backup.contents, {}
    for log in contents.logs:
        states[log] = State(log)
        for page in backup.records(log):
            rules.fold(states[log], [event for event, _ in page])
            progress(len(page), contents.events)
    directory = states[SYSTEM].directory
    if directory.installation != contents.installation or {SYSTEM, *directory.teams} != contents.logs.keys():
        raise backup.damaged("its logs are not those that its system log names")
    for name in contents.files:
        if not backup_files.may_restore(name):
            raise backup.damaged(f"it holds {name!r}, which no backup does")
        for _ in backup.pieces(name):
            pass
    return states


def check(path: str, progress: Progress) -> Summary:
    with backups.opened(path) as backup:
        verify(backup, progress)
        return summary(path, backup.contents)


def back_up(bus: Client, path: str, secrets: bool, despite_damage: bool, progress: Progress) -> Summary:
    check_local(bus, "backup")
    if backup_files.may_restore(os.path.relpath(path, bus.home.path)):
        raise Refused(
            "inside_backup", f"{path} is in a folder that a backup copies, so it would hold itself. Name another."
        )
    cut = bus.call(TakeCut())
    replaced = _heads_in(path, cut, despite_damage)
    try:
        contents = asyncio.run(_write(bus, Path(path), cut, replaced, secrets, despite_damage, progress))
    except OSError as error:
        raise Refused(
            "os_error", f"The backup failed, and {path} is as it was: {error}. Check that folder and its disk."
        ) from error
    try:
        if not any(log.cut_short for log in contents.logs.values()):  # `mend` must go on naming one that can help.
            bus.call_once(RecordBackup(contents.id, os.fsencode(path).decode(errors="replace"), contents.events))
    except SisobusError as error:  # A full disk is a good time for a backup.
        print(f"sisobus: the backup is whole, but the log does not say that it was taken: {error}", file=sys.stderr)
    return summary(path, contents)


_IS_AHEAD = "has events of {} that this installation lacks, and may be their only copy"


def _in_the_way(path: str | Path, what: str) -> Refused:
    return Refused("file_exists", f"{path} {what}. Name another file, or remove that one.")


def _heads_in(path: str, cut: Cut, despite_damage: bool) -> dict[str, Head]:
    """Of the backup that would be replaced. A nightly job goes on after a loss, and must not overwrite the way back."""
    if not os.path.exists(path) or (os.path.isfile(path) and not os.path.getsize(path)):
        return {}
    try:
        with backups.opened(path) as backup:
            earlier = backup.contents
    except Refused as error:
        raise _in_the_way(path, "is there already, and is no backup that this sisobus can read") from error
    if earlier.installation != cut.installation:
        raise _in_the_way(path, "is a backup of another installation")
    if despite_damage:
        raise _in_the_way(path, "is an earlier backup, which could mend the damage")
    if unknown := earlier.logs.keys() - cut.heads.keys():
        raise _in_the_way(path, _IS_AHEAD.format(some(sorted(unknown))))
    return {log: stored.head for log, stored in earlier.logs.items()}


async def _write(
    bus: Client,
    path: Path,
    cut: Cut,
    replaced: dict[str, Head],
    secrets: bool,
    despite_damage: bool,
    progress: Progress,
) -> Contents:
    taken, logs, files = datetime.now(UTC), {}, {}
    whole = sum(head.seq for head in cut.heads.values() if head)

    async def pages(reader: Reader, head: Head) -> AsyncIterator[list[Fields]]:
        last = b""
        async with aclosing(reader.entries(0, head.seq)) as stored:
            async for page in stored:
                yield page
                last = page[-1][0]
                progress(len(page), whole)
        if head.seq and b'"commit":"%b"' % head.commit.encode() not in last:
            raise NotNow("history_changed", f"The log of {reader.team} was replaced during the backup. Take it again.")

    async with beside_the_hub(bus.home) as store:
        with backups.packing(path) as packer:
            for log, head in cut.heads.items():
                reader, cut_short = Reader(store, log), False
                try:
                    if head is None or despite_damage:
                        head, cut_short = await _sound_part(reader, head, despite_damage and log != SYSTEM)
                    if not await reader.holds(replaced.get(log, Head())):
                        raise _in_the_way(path, _IS_AHEAD.format(log))
                    logs[log] = StoredLog(head, await packer.add_log(log, pages(reader, head)), cut_short)
                except Damaged as error:
                    with suppress(SisobusError):
                        bus.call(CheckLog(log, error.seq))
                    advice = "No backup was written. With --despite-damage a team's log is copied up to its damage."
                    raise Damaged(error.code, f"{error} {advice}") from error
            # After the cut, so that every file which its events name is there.
            names, left_out = backup_files.choose(bus.home, [log for log in logs if log != SYSTEM], secrets)
            for name in names:
                with suppress(FileNotFoundError), open(bus.home.file(name), "rb") as source:
                    files[name] = packer.add_file(name, source)
            contents = Contents(
                id=os.urandom(6).hex(),
                installation=cut.installation,
                taken=taken,
                logs=logs,
                files=files,
                left_out=left_out,
                secrets=secrets,
            )
            packer.finish(contents)
    return contents


async def _sound_part(reader: Reader, head: Head | None, may_cut: bool) -> tuple[Head, bool]:
    """Up to the last append that is known to be whole, since half of a command is no state to go on from."""
    reached = whole = Head()
    upto, is_damaged = head.seq if head else 0, False
    while True:
        try:
            upto = upto if head or is_damaged else max(1, await reader.last_seq())
            async with aclosing(reader.pages(reached.seq, upto)) as pages:
                async for page in pages:
                    for event, _ in page:
                        whole = whole if event.commit == reached.commit else reached
                        reached = Head(event.seq, event.commit)
            return (whole, True) if is_damaged else (reached, False)
        except Damaged as error:
            if not may_cut:
                raise
            upto, is_damaged = min(upto, error.seq) - 1, True
