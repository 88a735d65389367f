"""Keeping up with one conversation, and those of its subagents."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from sisobus.client.session import Session
from sisobus.domain.usage.commands import AskForLook, Lead, Metered, RecordUsage, TeamLeads
from sisobus.transcripts import capture, files
from sisobus.transcripts.codex import CodexReader
from sisobus.transcripts.files import Transcript
from sisobus.transcripts.prices import PriceList
from sisobus.transcripts.reader import Found, fingerprint, time_of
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


class Conversation:
    def __init__(self, bus: Session, layout: Layout, prices: PriceList) -> None:
        self._bus, self._layout, self._prices = bus, layout, prices
        self._paths: dict[str, str] = {}
        self._transcripts: dict[str, Transcript] = {}
        self._stamps: dict[str, Stamp] = {}
        self._signs: list[Stamp] = []
        self._skipped = 0
        self._pid: int | None = None
        self._stirred_at = self._searched_at = self._looked_at = 0.0

    def catch_up(self, lead: Lead, team: TeamLeads, thorough: bool) -> None:
        now, session = time.monotonic(), lead.followed.session
        if lead.pid != self._pid:  # Back in this conversation, the agent has its context again.
            self._pid, self._stamps = lead.pid, {}
        if lead.pid:
            signs = list(map(_stamp, self._layout.signs(lead)))
            if signs != self._signs or (lead.adopted and now - self._looked_at > LOOK_SECONDS):
                self._bus.call(AskForLook(lead.agent))
                self._signs, self._stirred_at, self._looked_at = signs, now, now
        if lead.followed.transcript:
            self._paths[session] = lead.followed.transcript
        search = thorough or now - self._stirred_at < EAGER_SECONDS or now - self._searched_at > SEARCH_SECONDS
        self._searched_at = now if search else self._searched_at
        for path in self._family(session, search):
            if (stamp := _stamp(path)) and stamp != self._stamps.get(path):
                with suppress(FileNotFoundError):
                    self._read(path, lead, team, is_main=path == self._paths[session])
                self._stamps[path], self._stirred_at = stamp, now

    def _family(self, session: str, search: bool) -> Iterator[str]:
        """The caller reads each file before it takes the next, since one names those of its subagents."""
        sessions = [session]
        for one in sessions:
            if one not in self._paths and search and (found := self._layout.find(one)):
                self._paths[one] = found
            if path := self._paths.get(one):
                yield path
                if (transcript := self._transcripts.get(path)) and isinstance(transcript.reader, CodexReader):
                    sessions += sorted(transcript.reader.subagents - {*sessions})
                elif os.path.isdir(folder := f"{path.removesuffix('.jsonl')}/subagents"):
                    yield from files.inside(folder)

    def _open(self, path: str) -> Transcript | None:
        transcript = files.recognise(path)
        if transcript and transcript.parent and (above := self._layout.find(transcript.parent)):
            if (parent := self._transcripts.get(above)) is None and (parent := files.recognise(above)):
                for _ in parent.reader.read(above, Found(said=[])):  # Only to tell what of it is replayed.
                    pass
            transcript.descend_from(parent)
        return transcript

    def _read(self, path: str, lead: Lead, team: TeamLeads, is_main: bool) -> None:
        transcript = self._transcripts.get(path)
        if transcript is None or not transcript.reader.fits(path):
            if (transcript := self._open(path)) is None:
                return
            self._transcripts[path] = transcript
        found = Found(said=[] if is_main else None)
        for _ in transcript.reader.read(path, found):
            if len(found.requests) >= BATCH_REQUESTS or len(found.said or ()) >= capture.BATCH_MESSAGES:
                self._record(transcript, found, lead, team, None)
        self._record(transcript, found, lead, team, transcript.reader.context if is_main else None)

    def _record(self, transcript: Transcript, found: Found, lead: Lead, team: TeamLeads, context: int | None) -> None:
        requests = [
            Metered(fingerprint(key), one.model[:200], time_of(one.at), self._prices.spend(one, team.prices))
            for key, one in found.requests.items()
        ]
        self._skipped += found.unreadable + found.unknown.total()
        found.requests, found.unknown, found.unreadable = {}, Counter(), 0
        if requests or context is not None:
            self._bus.call(RecordUsage(lead.id, requests, context, self._skipped))
        for command in capture.commands(transcript, found.said or [], lead.agent):
            self._bus.call(command)
