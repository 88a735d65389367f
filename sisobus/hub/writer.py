"""One writer per log: it takes all waiting commands, decides each, and appends them with one fsync."""

import asyncio
import logging
import os
import sqlite3
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from types import MappingProxyType
from typing import Any

from msgspec import Struct
from redis import ResponseError

from sisobus.domain import limits, rules
from sisobus.domain.agents.roster import Credential, identify
from sisobus.domain.command import THE_HUB, Write
from sisobus.domain.errors import Damaged, Denied, NotNow, SisobusError
from sisobus.domain.event import Event, Record
from sisobus.domain.links.state import Link
from sisobus.domain.registry import Context, NeedsHistory
from sisobus.domain.state import Head, State
from sisobus.domain.teams.commands import NoteRollback
from sisobus.domain.teams.decide import record_refusal
from sisobus.store import codec, inboxes, room
from sisobus.store.append import OutOfStep, append, confirm
from sisobus.store.index import key_term
from sisobus.store.keys import PROBE
from sisobus.store.projection import SAVE_EVERY, SNAPSHOT, Projection
from sisobus.store.search.keeper import Keeper

logger = logging.getLogger(__name__)

RECHECK_DAMAGE_SECONDS = 5


class Shared(Struct):
    """What all the writers of a hub have in common."""

    holder: str
    max_attempts: int = 8
    installation: str = ""
    unsafe: SisobusError | None = None
    """Set while the store could lose what it acknowledges."""
    full: NotNow | None = None
    """Set while its disk has no room."""
    teams: Callable[[], list[str]] = list
    links: Callable[[], Mapping[str, Link]] = dict
    changed: Callable[[State, list[Event] | None], None] = lambda state, events: None
    """Told of each durable append, and with None of each load."""


class Past(Struct):
    """What has been read from the log for a decision or a query."""

    events: dict[int, Event] = {}
    bodies: dict[int, bytes] = {}

    def add(self, records: list[Record]) -> None:
        for event, body in records:
            self.events[event.seq], self.bodies[event.seq] = event, body


NO_PAST = Past()


class Repeat(Struct):
    """The command's key is already on the log, on this event."""

    seq: int


class Refusal(Struct):
    """Stands in for a command that was denied before it reached the writer, to put that on the record."""

    route: str
    denied: Denied


class _Request(Struct):
    command: Write[Any] | Refusal
    credential: Credential
    token_hash: str
    past: Past
    reply: asyncio.Future[list[Event] | Repeat]
    outcome: list[Event] | Repeat | Exception | None = None


class _Batch(Struct):
    at: datetime
    commit: str
    requests: list[_Request] = []
    events: list[Event] = []
    entries: list[codec.Fields] = []
    keys: dict[str, int] = {}
    marks: dict[str, list[int]] = {}
    size: int = 0


class Writer:
    def __init__(self, projection: Projection, shared: Shared, folder: str) -> None:
        self.folder = folder
        self.projection = projection
        self.reader = projection.reader
        self.team = projection.reader.team
        self.search = Keeper(projection.reader, projection.folder)
        self.problem: SisobusError | None = None
        """Why the log could not be loaded, for as long as that is so."""
        self.loads = 0
        """After each, the log may lack what it had been given."""
        self.head: Head | None = None
        """The last that is durable, unless the log could not be loaded."""
        self._shared = shared
        self._refused: NotNow | None = None
        self._loaded = False
        self._durable = False
        self._recheck_at = 0.0
        self._requests: deque[_Request] = deque()
        self._readers: list[asyncio.Future[None]] = []
        self._chores: list[tuple[Callable[[], Awaitable[None]], asyncio.Future[None]]] = []
        self._wake = asyncio.Event()
        self._saving: asyncio.Task[None] | None = None
        self._task = asyncio.create_task(self._run())

    async def settled(self) -> State:
        """The state at a moment when all of it is durable. Be done with it before the next `await`."""
        while not self._durable or self.reader.damage:
            self._readers.append(turn := asyncio.get_running_loop().create_future())
            self._rouse()
            await turn
        return self.projection.state

    def submit(
        self, command: Write[Any] | Refusal, credential: Credential, token_hash: str, past: Past = NO_PAST
    ) -> asyncio.Future[list[Event] | Repeat]:
        request = _Request(command, credential, token_hash, past, asyncio.get_running_loop().create_future())
        self._requests.append(request)
        self._rouse()
        return request.reply

    def first_use(self, actor: str, key: str, unstored: Mapping[str, int] = MappingProxyType({})) -> int | None:
        """The event that holds this key. One from before an agent joined was a namesake's."""
        term, agent = key_term(actor, key), self.projection.state.agents.get(actor)
        joined = agent.added if agent else 0
        seq = unstored.get(term) or next(iter(self.projection.index.find(term, joined)), 0)
        return seq if seq > joined else None

    def note_head(self) -> None:
        if self._loaded and self.head and not self._chores:
            self.projection.note(self.head)

    async def adopt(self, built: Path, matched: bool) -> None:
        async def swap() -> None:
            await self.search.discard()
            self.projection.adopt(built)
            await self._load(thorough=True, state=self.projection.state if matched and self._durable else None)

        await self.alone(swap)

    async def reload(self) -> None:
        """From within `alone`, after the log or what is derived from it has been changed."""
        await self._load(thorough=True)

    async def rewrite(self, change: Callable[[], Awaitable[None]]) -> None:
        """Replace entries, and fold the log again. A head does not show such a change, so nothing derived is kept."""

        async def anew() -> None:
            await self.search.discard()
            (self.projection.folder / SNAPSHOT).unlink(missing_ok=True)
            self.projection.index.clear()
            self.projection.note(Head())
            await change()
            await self._load(thorough=True, state=State(self.team))

        await self.alone(anew)

    async def alone(self, chore: Callable[[], Awaitable[None]]) -> None:
        """Run this between two appends, with no save under way. Every write waits for it."""

        async def after_saving() -> None:
            await self._saved()
            await chore()

        self._chores.append((after_saving, done := asyncio.get_running_loop().create_future()))
        self._rouse()
        await done

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        self._rouse()
        await self.search.close()
        await self._saved()
        await self._save(self.projection.take_snapshot() if self._durable and not self.reader.damage else None)
        self.projection.index.close()

    def _rouse(self) -> None:
        self._wake.set()
        if self._task.done():  # A hub that has stopped leading goes on serving the requests that it had begun.
            self._fail_waiting(NotNow("hub_stopping", "The hub is stopping. `sisobus up` starts it again."))

    async def _run(self) -> None:
        while True:
            await self._wake.wait()
            self._wake.clear()
            try:
                await self._turn()
            except Exception as error:  # noqa: BLE001 - the writer must outlive any one fault
                self._loaded = self._durable = False
                self._fail_waiting(self._explain(error))

    async def _turn(self) -> None:
        while self._chores:
            chore, done = self._chores[0]
            await chore()
            _settle(done, None)
            del self._chores[0]
        if self.reader.damage:
            await self._stop_if_damaged(self.reader.damage)
        if not self._loaded:
            await self._load()
        elif self._requests and self._shared.unsafe:
            while self._requests:
                _settle(self._requests.popleft().reply, self._shared.unsafe)
        elif self._requests:
            await self._commit()
        if self._durable:
            self._save_if_due()
            if self._readers:
                for reader in self._readers:
                    _settle(reader, None)
                self._readers.clear()
                await asyncio.sleep(0)  # Their turn, before the state moves ahead of the disk again.
        if self._requests or self._readers:
            self._wake.set()

    async def _stop_if_damaged(self, damage: Damaged) -> None:
        """Whichever read met it. One that raced with a reload may have missed what is not there to miss."""
        try:
            last = await self.reader.last_seq()
            if 0 < damage.seq <= last:
                await self.reader.get([damage.seq])
            elif last < self.projection.state.seq:
                self._loaded = self._durable = False
        except Damaged as error:
            await self._stop(error)
            raise
        self.reader.damage = None

    async def _stop(self, error: SisobusError) -> None:
        was_going = self.head is not None
        self._loaded = self._durable = False
        self.problem, self.head = error, None
        self._recheck_at = asyncio.get_running_loop().time() + RECHECK_DAMAGE_SECONDS
        if isinstance(error, Damaged):
            await self._saved()
            (self.projection.folder / SNAPSHOT).unlink(missing_ok=True)  # Or a restart would hide the damage again.
            if was_going:
                logger.error("%s", error)
                self._shared.changed(State(self.team), None)  # Nothing is owed, so no job is sent in vain.

    async def _load(self, thorough: bool = False, state: State | None = None) -> None:
        self._loaded = self._durable = False
        now = asyncio.get_running_loop().time()
        if isinstance(self.problem, Damaged) and now < self._recheck_at and not thorough:
            raise self.problem  # Folding up to the damage for every request would starve the other teams.
        self.reader.damage = None
        try:
            await self._saved()
            await self.projection.load(state=state)
            await inboxes.mend(self.reader.store, self.projection.state, thorough)
            await confirm(self.reader.store, self.projection.state)
            if not self.projection.state.seq and self.team in self._shared.teams():
                raise codec.damaged(self.team, 1, "the whole log is missing")
        except (SisobusError, OSError, sqlite3.Error) as error:
            if isinstance(error, SisobusError) or room.is_no_space(error):
                await self._stop(self._explain(error))
            raise
        self.problem, self.loads, self.head = None, self.loads + 1, self.projection.state.head
        self._loaded = self._durable = True
        self._shared.changed(self.projection.state, None)
        if reached := self.projection.rolled_back_from:
            self.projection.rolled_back_from = 0
            self.submit(NoteRollback(reached), THE_HUB, "").add_done_callback(asyncio.Future.exception)

    async def _commit(self) -> None:
        if self._refused:  # An append that Redis refuses costs a reload, so a small write tries it first.
            with suppress(ResponseError):
                await self.reader.store.call("SET", PROBE, 1, "PX", 1000)
                self._refused = None
        state = self.projection.state
        head = state.head
        batch = _Batch(datetime.now(UTC), self._shared.installation + os.urandom(4).hex())
        try:
            while self._requests and batch.size < limits.REQUEST_BYTES:
                request = self._requests.popleft()
                if not request.reply.done():
                    batch.requests.append(request)
                    self._apply(request, batch, state)
            if batch.events:
                await append(self.reader.store, self._shared.holder, head, batch.events, batch.entries, state)
        except BaseException as error:
            # The working state is now ahead of the log, or may be. Every command has a key, so each can
            # be decided again once the state is reloaded.
            self._loaded = self._durable = False
            self._requests.extendleft(reversed(batch.requests))
            if isinstance(error, NotNow) and error.code in ("store_full", "store_refused"):
                self._refused = error
                for _ in batch.requests:
                    _settle(self._requests.popleft().reply, error)
                self._wake.set()  # Redis still serves reads, so those who wait to read need only the reload.
                return
            if not isinstance(error, (OutOfStep, _Spoilt)):
                raise
            logger.warning("Reloading team %s: %s", self.team, error)
            return
        self._durable = True
        if batch.events:
            self.head = state.head
            self.projection.index.add(batch.events)
            self._shared.changed(state, batch.events)
        for request in batch.requests:
            _settle(request.reply, request.outcome)

    def _apply(self, request: _Request, batch: _Batch, state: State) -> None:
        try:
            context = self._context(request, batch, state)
            records = self._decide(request, batch, state, context)
            entries = codec.encode(records)
        except sqlite3.Error:
            raise
        except (SisobusError, NeedsHistory) as error:
            request.outcome = error
            return
        except Exception as error:  # noqa: BLE001 - a fault in one rule fails only its own command
            request.outcome = self._explain(error)
            return
        if not records:
            return
        if no_room := self._shared.full or self._refused:  # Only now, so that a repeat still finds what it had stored.
            request.outcome = no_room
            return
        events = [event for event, _ in records]
        self._durable = False
        try:
            if followed := rules.apply(events, state, context):
                entries += codec.encode(followed)
                records, events = records + followed, events + [event for event, _ in followed]
        except Exception as error:
            _settle(request.reply, self._explain(error))
            raise _Spoilt("an event could not be folded") from error
        batch.events += events
        batch.entries += entries
        batch.size += sum([len(body) + 256 for _, body in records])
        for event in events:
            for mark in event.marks() if event.marked else ():
                batch.marks.setdefault(mark, []).append(event.seq)
        if events[0].key is not None:
            batch.keys[key_term(events[0].actor, events[0].key)] = events[0].seq

    def _context(self, request: _Request, batch: _Batch, state: State) -> Context:
        shared, past = self._shared, request.past
        return Context(
            caller=identify(request.credential, state),
            at=batch.at,
            commit=batch.commit,
            token_hash=request.token_hash,
            teams=shared.teams(),
            past=past.events,
            max_attempts=shared.max_attempts,
            bodies=past.bodies,
            folder=self.folder,
            zone=None,
            loads=self.loads,
            links=shared.links(),
        )

    def _decide(self, request: _Request, batch: _Batch, state: State, context: Context) -> list[Record]:
        command, caller = request.command, context.caller
        if not isinstance(command, Refusal):
            try:
                rules.authorise(caller, command)
                if command.key is not None and (seq := self.first_use(caller.name, command.key, batch.keys)):
                    request.outcome = Repeat(seq)
                    return []
                if marks := command.marks():
                    find = self.projection.index.find
                    context.marked = {mark: find(mark) + batch.marks.get(mark, []) for mark in marks}
                records = rules.handle(command, state, context)
                request.outcome = [event for event, _ in records]
                return records
            except Denied as denied:
                command = Refusal(getattr(command, "route", ""), denied)
        request.outcome = command.denied
        return rules.stamp(record_refusal(command.route, command.denied, state, context), state, context)

    def _explain(self, error: Exception) -> SisobusError:
        if isinstance(error, SisobusError):
            return (self._shared.full if error.code == "store_unavailable" else None) or error
        if room.is_no_space(error):
            return room.disk_full(self.projection.folder)
        logger.error("A fault in team %s", self.team, exc_info=error)
        if isinstance(error, sqlite3.Error):
            self.projection.index.path.unlink(missing_ok=True)
            return NotNow("index_damaged", f"The history index failed ({error}) and will be rebuilt. Try again.")
        return SisobusError("internal_error", f"sisobus failed with {error!r}. The hub's log has the details.")

    def _fail_waiting(self, error: SisobusError) -> None:
        for request in self._requests:
            _settle(request.reply, error)
        for future in (*self._readers, *[done for _, done in self._chores]):
            _settle(future, error)
        self._requests.clear()
        self._readers.clear()
        self._chores.clear()

    def _save_if_due(self) -> None:
        projection = self.projection
        if projection.index.pending_events >= SAVE_EVERY and (self._saving is None or self._saving.done()):
            snapshot = projection.take_snapshot() if projection.snapshot_due() else None
            self._saving = asyncio.create_task(self._save(snapshot))
            self.search.follow(projection.state.seq)

    async def _save(self, snapshot: bytes | None) -> None:
        try:
            await self.projection.save(snapshot)
        except (OSError, sqlite3.Error) as error:
            logger.warning("Could not save the projection of %s: %s", self.team, error)
            if not self.projection.index.path.exists():
                self._loaded = False

    async def _saved(self) -> None:
        if self._saving is not None:
            await asyncio.wait([self._saving])


class _Spoilt(Exception):
    """The working state was changed by an event that will not be stored."""


def _settle(future: asyncio.Future[Any], outcome: object) -> None:
    if future.done():
        return
    if isinstance(outcome, Exception):
        future.set_exception(outcome.with_traceback(None))
    else:
        future.set_result(outcome)
