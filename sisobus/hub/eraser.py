"""Erasing a secret. Where it stands goes on the log first, so any hub can finish what another began."""

import asyncio
import sys
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from sisobus.config.files import write_private
from sisobus.config.settings import EMBEDDED
from sisobus.domain.agents.roster import Credential
from sisobus.domain.archive import cuts, erased
from sisobus.domain.archive.commands import BeginErasure, Erase, Erased, FinishErasure
from sisobus.domain.archive.cuts import Wanted
from sisobus.domain.archive.events import ErasureBegan, ErasureFinished
from sisobus.domain.archive.state import Cut
from sisobus.domain.command import THE_HUB
from sisobus.domain.errors import Refused, SisobusError
from sisobus.domain.event import Event, type_of
from sisobus.domain.history.queries import beyond
from sisobus.domain.names import SYSTEM
from sisobus.hub import copies, past
from sisobus.hub.archiver import Archiver
from sisobus.hub.copies import Found, Origin
from sisobus.hub.handlers.base import Host
from sisobus.hub.writer import Writer
from sisobus.store import rewriting
from sisobus.store.codec import Fields
from sisobus.store.projection import SNAPSHOT, Projection
from sisobus.store.replacing import replace, summed, unwritable
from sisobus.store.shelf import off_the_loop

MIRROR_SECONDS = 60
LATE_ROUNDS = 3
"""How often the logs are searched again for copies that were made meanwhile."""
SEEN = "erased"
"""In a log's derived folder, the last erasure after which this machine dropped what it had made from that log."""

_EVERY_TIME = (
    "Backups taken before now. Restoring one brings it back.",
    "Exports and renders made by hand. Run those commands again.",
)


def _recognised(text: str) -> list[str]:
    from sisobus.transcripts.secrets import is_distinctive, spans_in  # Compiling its patterns would slow every start.

    return list(filter(is_distinctive, dict.fromkeys(text[start:end] for start, end, _ in spans_in(text, ()))))[:100]


async def _entry(writer: Writer, seq: int) -> Fields:
    return (await writer.reader.stored([seq]))[0]


async def _wanted_in(event: Event, content: bytes) -> Wanted:
    body = content.decode()
    return cuts.wanted_in(event, body, await off_the_loop(partial(_recognised, body)))


class Eraser:
    def __init__(self, host: Host) -> None:
        self._host, self._bus, self._home = host, host.bus, host.bus.home

    def _writers(self) -> list[Writer]:
        return [self._bus.writer(log) for log in (SYSTEM, *self._bus.teams())]

    async def erase(self, command: Erase, writer: Writer, credential: Credential, actor: str) -> Erased:
        state = await writer.settled()
        if not 1 <= command.seq <= state.seq:
            raise beyond(command.seq, state)
        begin = BeginErasure(f"{writer.team}/{command.seq}", key=command.key)
        if state.standing == "dissolved":  # It takes no command but the hub's.
            credential, actor = THE_HUB, THE_HUB.name
        if command.key and not command.dry_run and writer.first_use(actor, command.key):
            [began] = (await self._bus.write(writer, begin, credential)).events
            await self.finish(attended=True)
            await self._check_repeat(command, writer)
            return await self._account(writer, command.seq, began.seq)
        origin, wanted = await self._aim(command, writer)
        found = {one.team: await copies.in_log(one, wanted, origin) for one in self._writers()}
        self._check(command, origin, found[writer.team])
        notes = _clean((note for team, one in found.items() for note in one.notes(team)), wanted)
        places = {team: [cut.seq for cut in one.cuts] for team, one in found.items() if one.cuts}
        if command.dry_run:
            return Erased(command.seq, places, list(notes))
        # The named event's log comes last. After a kill before that, it still has the text by which to find the rest.
        await self._begin(begin.of, {team: one for team, one in found.items() if team != writer.team})
        begin.cuts, begin.unreached = tuple(found[writer.team].cuts), notes
        begin.elsewhere = {team: tuple(seqs) for team, seqs in places.items() if team != writer.team}
        [began] = (await self._bus.write(writer, begin, credential)).events
        await self.finish(True, wanted, origin, {team: one.upto for team, one in found.items()})
        return await self._account(writer, command.seq, began.seq)

    async def _check_repeat(self, command: Erase, writer: Writer) -> None:
        """A key's fingerprint leaves out the text, since a guess at the secret could be tried against it."""
        [(event, body)], text = await writer.reader.get([command.seq]), (await _entry(writer, command.seq))[0]
        wanted = Wanted() if command.text is None else cuts.wanted_as_given(command.text)
        if cuts.cut_for(event, text, body, wanted, whole=command.text is None)[0]:
            raise Refused("key_reused", "That key was already used to erase something else of it. Use a new key.")

    async def _aim(self, command: Erase, writer: Writer) -> tuple[Origin, Wanted]:
        [(event, body)] = await writer.reader.get([command.seq])
        origin, fields = Origin(writer.team, event, body, command.text is None), await _entry(writer, command.seq)
        if command.text is None:
            return origin, await _wanted_in(event, body)
        wanted = cuts.wanted_as_given(command.text)
        if not any(needle in part for needle in wanted.sure for part in fields[:2]):
            raise Refused(
                "not_in_event",
                f"Event {command.seq} does not hold that text, so nothing was erased. Unless it is erased already, "
                f"give it as it was sent, without the quotes and escapes that `sisobus why {command.seq}` adds.",
            )
        return origin, wanted

    def _check(self, command: Erase, origin: Origin, found: Found) -> None:
        if any(cut.seq == command.seq for cut in found.cuts) or (origin.whole and origin.body == erased.WHOLE):
            return
        if names := found.fixed.get(command.seq):
            raise Refused(
                "cannot_erase",
                f"In event {command.seq} it stands in {', '.join(sorted(names))}, which the state depends on, so "
                "nothing was erased. Revoke that secret.",
            )
        raise Refused(
            "nothing_to_erase",
            f"Event {command.seq} ({type_of(origin.event)}) has no text. If a secret is in one of its fields, "
            f"give it on standard input: `sisobus erase {command.seq} --text -`.",
        )

    async def _begin(self, of: str, found: dict[str, Found]) -> None:
        for team, one in found.items():
            if one.cuts:
                await self._bus.write(self._bus.writer(team), BeginErasure(of, tuple(one.cuts)), THE_HUB)

    async def _account(self, writer: Writer, seq: int, record: int) -> Erased:
        """From the log alone, so that a repeat gives the same."""
        ends = writer.projection.index.find(type_of(ErasureFinished), record)
        (began, first), *later = await writer.reader.get([record, *ends])
        assert isinstance(began, ErasureBegan)
        notes = b"\n".join([first, *[body for event, body in later if event.cause == record]]).decode()
        events = {writer.team: [cut.seq for cut in began.cuts]} | {
            team: [*seqs] for team, seqs in began.elsewhere.items()
        }
        return Erased(seq, events, list(filter(None, notes.split("\n"))), record)

    async def _unfinished(self) -> dict[Writer, dict[int, tuple[Cut, ...]]]:
        sound = [writer for writer in self._writers() if writer.problem is None]
        begun = {writer: dict((await writer.settled()).archive.erasing) for writer in sound}
        return {writer: erasures for writer, erasures in begun.items() if erasures}

    async def finish(
        self,
        attended: bool = False,
        wanted: Wanted = Wanted(),  # noqa: B008 - it is frozen
        origin: Origin | None = None,
        searched: dict[str, int] | None = None,
    ) -> None:
        """Every erasure that has begun. Each step can be repeated."""
        if not (begun := await self._unfinished()):
            return
        try:
            wanted |= await self._still_there(begun)
            await off_the_loop(partial(copies.overwrite_in_files, self._home, wanted))  # While it is known.
            for rounds_left in reversed(range(LATE_ROUNDS)):
                for writer, erasures in begun.items():
                    await self._cut(writer, [cut for some in erasures.values() for cut in some])
                if not (rounds_left and origin and searched and await self._begin_late(wanted, origin, searched)):
                    break
                begun = await self._unfinished()
            notes = [note for writer in begun for note in await self._renew(writer)]
            notes += await self._in_redis() + await self._in_files(begun, wanted)
            notes += ["The linked installations, if it went over a link."] * bool(self._bus.links())
            for writer, erasures in begun.items():
                for seq in erasures:
                    finish = FinishErasure(seq, _clean([*notes, *_EVERY_TIME], wanted), not attended)
                    await self._bus.write(writer, finish, THE_HUB)
                await self._note_seen(writer)
        except OSError as error:
            raise unwritable(error) from error

    async def _still_there(self, begun: dict[Writer, dict[int, tuple[Cut, ...]]]) -> Wanted:
        """The secret, from the places that have not been cut yet. The record does not hold it."""
        wanted = Wanted()
        for writer, erasures in begun.items():
            for cut in (cut for some in erasures.values() for cut in some[:100]):
                text, body, _ = await _entry(writer, cut.seq)
                parts = [text[slice(*span)] for span in cut.fields] + [body[slice(*span)] for span in cut.body]
                wanted |= cuts.wanted_of(part.decode(errors="ignore") for part in parts)
                if cut.whole:
                    wanted |= await _wanted_in(*(await writer.reader.get([cut.seq]))[0])
        return wanted

    async def _begin_late(self, wanted: Wanted, origin: Origin, searched: dict[str, int]) -> bool:
        late = {
            one.team: await copies.in_log(one, wanted, origin, searched.get(one.team, 0)) for one in self._writers()
        }
        searched.update({team: one.upto for team, one in late.items()})
        await self._begin(f"{origin.team}/{origin.event.seq}", late)
        return any(one.cuts for one in late.values())

    async def _cut(self, writer: Writer, every: list[Cut]) -> None:
        archiver, entries = Archiver(self._bus, writer), dict[int, Fields]()
        if self._bus.store.archive:  # So that no event is both in Redis and in a file.
            await archiver.run(sys.maxsize)
        seqs = sorted({cut.seq for cut in every})
        stored = dict(zip(seqs, await writer.reader.stored(seqs), strict=True))
        for cut in every:
            text, body, _ = entries.get(cut.seq) or stored[cut.seq]
            if (changed := cuts.after_cut(cut, text, body)) != (text, body):
                entries[cut.seq] = summed(*changed)
        if entries:
            await replace(writer.reader, self._bus.shared.holder, entries, archiver.record)
        await archiver.tidy()
        if any(cut.fields for cut in every):
            await _refold(writer)

    async def drop_derived(self, writer: Writer) -> None:
        past.forget(writer.reader)
        await writer.search.discard()
        for path in (self._home.file("pages", writer.team), self._home.file("teams", writer.team, "chronicle")):
            Path(path).unlink(missing_ok=True)

    async def _renew(self, writer: Writer) -> list[str]:
        await self.drop_derived(writer)
        if writer.team == SYSTEM:
            return []
        state = await writer.settled()
        notes, exports = list(copies.beyond_reach(state)), state.manifest.companion is not None
        page, export = self._host.mirrors.of(writer.team, "page"), self._host.mirrors.of(writer.team, "export")
        # A pass that was under way may yet store what it had read. The one that follows it cannot.
        for what, mirror in [("page", page)] * bool(page.task) + [("export", export)] * exports:
            try:
                await mirror.refresh(MIRROR_SECONDS)
            except SisobusError as error:
                notes.append(f"The {what} of team {writer.team}, until it is next made. {error}")
        return notes

    async def _in_redis(self) -> list[str]:
        store, notes = self._bus.store, []
        if not await rewriting.rewrite(store):
            notes.append("Redis's append-only file, since the server refuses BGREWRITEAOF. Have its owner rewrite it.")
        if int((await rewriting.facts_of(store)).get("connected_slaves", 0)):
            notes.append("The files of Redis's replicas. Run BGREWRITEAOF on each.")
        if self._host.settings.redis_url != EMBEDDED:
            notes.append("The Redis server's dumps (RDB) and slow log, and its provider's backups.")
            notes.append("Other hosts' data folders. A standby hub drops its derived files when it takes over.")
        else:
            await store.call("SLOWLOG", "RESET")  # It quotes the start of each argument of a slow append.
        return notes

    async def _in_files(self, begun: Iterable[Writer], wanted: Wanted) -> list[str]:
        if not wanted.sure:
            return ["Files were not searched: the text was short, or already erased."]
        folders, listed = list[str](), set[str]()
        for writer in self._writers():
            if writer.problem is None:
                shelf = await writer.reader.shelf()
                listed.update(str(folder / one.name) for folder in shelf.folders[:1] for one in shelf.files)
        for writer in begun:
            state = await writer.settled()
            folders += [*state.archive.places, *([state.manifest.companion.folder] if state.manifest.companion else [])]
        return await off_the_loop(partial(copies.in_files, self._home, wanted, folders, listed))

    async def _note_seen(self, writer: Writer) -> None:
        state = await writer.settled()
        folder, files = writer.projection.folder, {SEEN: b"%d" % state.archive.erased}
        if state.archive.refolded == state.archive.erased:  # Or the next load would take its snapshot for stale.
            files[SNAPSHOT] = writer.projection.take_snapshot()
        for name, content in files.items():
            await asyncio.to_thread(write_private, str(folder / name), content)

    async def catch_up(self, writer: Writer) -> None:
        """With an erasure that another host's hub carried out."""
        last, seen = (await writer.settled()).archive.erased, writer.projection.folder / SEEN
        if last and not (seen.exists() and seen.read_bytes() == b"%d" % last):
            await self.drop_derived(writer)
            await self._note_seen(writer)


async def _refold(writer: Writer) -> None:
    """Beside the writer, which takes over the result between two appends."""
    with tempfile.TemporaryDirectory(prefix="replay-", dir=writer.projection.folder) as folder:
        projection = Projection(writer.reader, Path(folder))
        try:
            await projection.load((await writer.settled()).seq)
            await projection.save(projection.take_snapshot())
        finally:
            projection.index.close()
        await writer.adopt(Path(folder), matched=False)


def _clean(notes: Iterable[str], wanted: Wanted) -> tuple[str, ...]:
    """A path or an error could quote the secret, and these go on the log."""
    lines = (note.replace("\n", " ").encode(errors="replace") for note in dict.fromkeys(notes))
    return tuple(cuts.masked(line, cuts.spans_of(wanted.sure, line)).decode() for line in lines)
