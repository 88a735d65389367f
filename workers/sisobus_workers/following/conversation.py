"""Keeping up with one conversation, those of its subagents, and any other that its life has had."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import cast

from msgspec import Struct

from sisobus.client.session import Session
from sisobus.domain.names import first_line
from sisobus.domain.usage.commands import AskForLook, FinishReading, Lead, Metered, RecordUsage, TeamLeads
from sisobus.transcripts import capture, files
from sisobus.transcripts.codex import CodexReader
from sisobus.transcripts.files import Transcript
from sisobus.transcripts.prices import PriceList
from sisobus.transcripts.reader import Found, fingerprint, time_of
from sisobus_workers.following import trail
from sisobus_workers.following.layouts import Layout

BATCH_REQUESTS = 200
SEARCH_SECONDS = 30
EAGER_SECONDS = 10
"""A file that is not there yet is looked for in each round this soon after a sign of life, and else seldom."""
LOOK_SECONDS = 30
"""Between looks at an adopted agent, whose signs may be in a place that we do not know."""

Stamp = tuple[int, int, int] | None


def _stamp(path: str) -> Stamp:
    try:
        facts = os.stat(path)
    except OSError:
        return None
    return facts.st_ino, facts.st_size, facts.st_ctime_ns


class _Reading(Struct):
    lead: Lead
    team: TeamLeads
    has_the_context: bool
    since: datetime | None
    """For a conversation that only the trail names, and that may have begun elsewhere."""


class Conversation:
    def __init__(self, bus: Session, layout: Layout, prices: PriceList) -> None:
        self._bus, self._layout, self._prices = bus, layout, prices
        self._files: dict[str, list[str]] = {}
        self._transcripts: dict[str, Transcript] = {}
        self._stamps: dict[str, Stamp] = {}
        self._signs: list[Stamp] = []
        self._trail: list[str] = []
        self._life: tuple[int, int | None] | None = None
        self._scratch = ""
        self._named: str | None = None
        self._skipped = 0
        self._stirred_at = self._searched_at = self._looked_at = 0.0

    def catch_up(self, lead: Lead, team: TeamLeads, thorough: bool) -> None:
        now, session = time.monotonic(), lead.followed.session
        if self._life != (life := (lead.followed.life, lead.pid)):
            # Back in this conversation, the agent has its context again, though no file has changed.
            self._life, self._stamps, self._scratch = life, {}, self._layout.scratch(lead)
        if lead.pid:
            self._watch(lead, now)
        if self._has_changed(trail.path_of(self._scratch)):
            self._trail, self._stirred_at = trail.read(self._scratch), now
        search = thorough or now - self._stirred_at < EAGER_SECONDS or now - self._searched_at > SEARCH_SECONDS
        self._searched_at = now if search else self._searched_at
        known, named = self._files.setdefault(session, []), lead.followed.transcript
        has_moved = bool(known) and self._stamps.get(known[-1], True) is None
        if lead.ended or has_moved or (search and not known) or named != self._named:
            known[:] = [*filter(os.path.exists, dict.fromkeys([*self._layout.find(session), named or ""]))]
            self._named = named
        unlisted = [one for one in self._trail if (lead.followed.meter, one) not in team.sessions]
        for start in (session, *unlisted):
            for path in self._family(start, search):
                if self._has_changed(path):
                    self._stirred_at, aside = now, start != session
                    with suppress(FileNotFoundError):
                        self._read(
                            path, _Reading(lead, team, path in known[-1:], lead.followed.began if aside else None)
                        )
                    if aside and lead.pid:  # The last look may have come before the agent had moved there.
                        self._bus.call(AskForLook(lead.agent))

    def finish(self, lead: Lead) -> None:
        self._bus.call(FinishReading(lead.id, lead.followed.life))
        with suppress(FileNotFoundError):
            os.unlink(trail.path_of(self._scratch))

    def _has_changed(self, path: str) -> bool:
        earlier, self._stamps[path] = self._stamps.get(path), _stamp(path)
        return self._stamps[path] not in (None, earlier)

    def _watch(self, lead: Lead, now: float) -> None:
        signs = list(map(_stamp, self._layout.signs(lead)))
        if signs != self._signs or (lead.adopted and now - self._looked_at > LOOK_SECONDS):
            self._bus.call(AskForLook(lead.agent))
            self._signs, self._stirred_at, self._looked_at = signs, now, now

    def _family(self, session: str, search: bool) -> Iterator[str]:
        """The caller reads each file before it takes the next, since one names those of its subagents."""
        sessions = [session]
        for one in sessions:
            if search and not self._files.get(one):
                self._files[one] = self._layout.find(one)
            for path in self._files.get(one, ()):
                yield path
                if (transcript := self._transcripts.get(path)) and isinstance(transcript.reader, CodexReader):
                    sessions += sorted(transcript.reader.subagents - {*sessions})
                elif os.path.isdir(folder := f"{path.removesuffix('.jsonl')}/subagents"):
                    yield from files.inside(folder)

    def _open(self, path: str) -> Transcript | None:
        transcript = files.recognise(path)
        for above in self._layout.find(transcript.parent)[:1] if transcript and transcript.parent else ():
            if (parent := self._transcripts.get(above)) is None and (parent := files.recognise(above)):
                for _ in parent.reader.read(above, Found(said=[])):  # Only to tell what of it is replayed.
                    pass
            cast(Transcript, transcript).descend_from(parent)
        return transcript

    def _read(self, path: str, reading: _Reading) -> None:
        transcript = self._transcripts.get(path)
        if transcript is None or not transcript.reader.fits(path):
            if (transcript := self._open(path)) is None:
                return
            self._transcripts[path] = transcript
        found = Found(said=[])
        for _ in transcript.reader.read(path, found):
            if len(found.requests) >= BATCH_REQUESTS or len(found.said or ()) >= capture.BATCH_MESSAGES:
                self._record(transcript, found, reading, None)
        self._record(transcript, found, reading, transcript.reader.context if reading.has_the_context else None)

    def _record(self, transcript: Transcript, found: Found, reading: _Reading, context: int | None) -> None:
        lead, prices = reading.lead, reading.team.prices
        requests = [
            Metered(fingerprint(key), first_line(one.model, 200), at, self._prices.spend(one, prices))
            for key, one in found.requests.items()
            if (at := time_of(one.at)) >= (reading.since or at)
        ]
        self._skipped += found.unreadable + found.unknown.total()
        found.requests, found.unknown, found.unreadable = {}, Counter(), 0
        if requests or self._skipped or context is not None:
            self._bus.call(RecordUsage(lead.id, requests, context, self._skipped))
        for command in capture.commands(transcript, found.said or [], lead.agent):
            self._bus.call(command)
