"""All that an export shows of a team's past, without its secrets. It is read once, and then only what is new."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sisobus.client.sync import Client
from sisobus.domain.agents.events import ConversationSeen, SpawnSucceeded
from sisobus.domain.catalogue import EVENT_TYPES
from sisobus.domain.companion.commands import BATCH, ItemKind, ReadChronicle, ReadIntents, ReadTasks
from sisobus.domain.companion.events import Carried, Imported, IntentImported, PaperImported, PaperKind, carried_in
from sisobus.domain.event import Event
from sisobus.domain.ids import id_of, seq_of
from sisobus.domain.imports.events import HistoryImported
from sisobus.domain.intents.commands import Intent
from sisobus.domain.intents.events import IntentRecorded, IntentsDismissed, intent_mark
from sisobus.domain.jobs.events import HandoffAccepted, JobOpened
from sisobus.domain.messages.events import BriefIssued, HandoffRejected, HandoffSubmitted, ReportPublished
from sisobus.domain.names import OPERATOR
from sisobus.domain.plane.events import IntentPicked, ItemGone, ItemLinked, PlaneConnected
from sisobus.domain.plane.state import PREFIX, intent_item
from sisobus.domain.state import Head
from sisobus.domain.tasks.commands import TaskView
from sisobus.domain.teams import digest
from sisobus.domain.teams.events import TeamChartered, TeamConfigured, TeamFounded
from sisobus.domain.teams.state import Manifest
from sisobus.transcripts.outgoing import redactor
from sisobus.transcripts.redaction import redact_json

T = TypeVar("T")

FOLDERS: dict[ItemKind, str] = {"intent": "intent", "brief": "briefs", "handoff": "handoffs"}
_INTENT_MARK = intent_mark(0).removesuffix("0")


def path_of(kind: ItemKind, at: datetime, id: str) -> str:
    at = at.astimezone(UTC)
    return f"{FOLDERS[kind]}/{at.year:04}{at:%m%d-%H%M}-{id}.md"


class Past(Struct, frozen=True):
    """What is known of something that was imported."""

    origin: str
    plane: str | None
    facts: dict[str, str]


class Ask(Struct, frozen=True):
    """An intent, and what only its events tell."""

    path: str
    intent: Intent | None = None
    identity: str | None = None
    reason: str = ""
    """For which it was last dismissed."""
    past: Past | None = None

    @property
    def plane(self) -> str | None:
        return (self.intent and self.intent.plane) or (self.past and self.past.plane) or None


class Paper(Struct, frozen=True):
    kind: PaperKind
    id: str
    path: str
    at: datetime
    sender: str
    to: str
    text: str
    job: str | None = None
    task: str | None = None
    intent: str | None = None
    """An id here or, for one that was imported, an origin."""
    outcome: str = ""
    reason: str = ""
    """Why it was rejected."""
    past: Past | None = None


class Line(Struct, frozen=True):
    at: datetime
    text: str
    path: str | None
    task: str | None
    intent: int | None


def _batches(every: Sequence[T]) -> Iterator[list[T]]:
    return (list(every[start : start + BATCH]) for start in range(0, len(every), BATCH))


class Chronicle(Struct, dict=True):
    team: str
    edition: str
    """It holds only while the hub has not loaded the log again, and the team has the same secrets."""
    head: Head = Head()
    founded: str = ""
    charter: str = ""
    operating_model: str = ""
    manifest: Manifest = Manifest()
    asks: dict[int, Ask] = {}
    origins: dict[str, int] = {}
    """Each intent's seq, by its id and by its origin."""
    papers: dict[int, Paper] = {}
    tasks: dict[str, TaskView] = {}
    lines: list[Line] = []
    transcripts: dict[str, str] = {}
    """Each one's agent, by its path."""
    copies: dict[str, None] = {}
    """What `history import` keeps."""

    def clean_json(self, value: object) -> Any:
        return redact_json(msgspec.json.decode(msgspec.json.encode(value)), Counter(), self.secrets)

    def read_on(self, bus: Client, secrets: list[str], catch_up: bool) -> None:
        self.secrets, self.clean, more = secrets, redactor(bus.home, self.team), True
        self._stale_intents, self._stale_tasks, self._stale_items = set[int](), set[str](), set[str]()
        self._job: JobOpened | None = None
        while more:
            page = bus.call(ReadChronicle(self.head.seq, self.head.commit, catch_up))
            for entry in page.events:
                self._note(msgspec.convert(entry, EVENT_TYPES[entry["type"]]), entry.get("body", ""))
            self.head, more, catch_up = Head(page.seq, page.commit), page.more, False
        self._refresh_tasks(bus)
        self._refresh_intents(bus)

    def _is_affected(self, task: TaskView) -> bool:
        """By a task that it comes after, or by its work item."""
        items = (PREFIX + task.id, PREFIX + (task.plane or ""), intent_item(seq_of(task.intent) if task.intent else 0))
        return not (self._stale_tasks.isdisjoint(task.after) and self._stale_items.isdisjoint(items))

    def _refresh_tasks(self, bus: Client) -> None:
        stale = self._stale_tasks.union(id for id, task in self.tasks.items() if self._is_affected(task))
        for ids in _batches(sorted(stale, key=lambda id: int(id[1:]))):
            for task in bus.call(ReadTasks(ids)):
                self.tasks[task.id] = msgspec.convert(self.clean_json(task), TaskView)
                self._stale_intents.update([seq_of(task.intent)] if task.intent else [])

    def _refresh_intents(self, bus: Client) -> None:
        self._stale_intents.update(seq for seq in self.asks if intent_item(seq) in self._stale_items)
        for seqs in _batches(sorted(self._stale_intents & self.asks.keys())):
            for one in bus.call(ReadIntents(seqs)):
                named = {name: self.clean(text) for name in ("session", "transcript") if (text := getattr(one, name))}
                clean = replace(one, text=self.clean(one.text), uncovered=list(map(self.clean, one.uncovered)), **named)
                seq = seq_of(one.id)
                self.asks[seq] = replace(self.asks[seq], intent=clean)

    def _note(self, event: Event, body: str) -> None:
        self._note_stale(event)
        if isinstance(event, Imported):
            self._note_import(event, carried_in(body))
            return
        text = self.clean(body)
        self._note_team(event, text)
        self._note_intent(event, text)
        self._note_paper(event, text)
        self._note_line(event, text)

    def _note_stale(self, event: Event) -> None:
        marks = event.marks() if event.marked else ()
        intents = [int(mark.removeprefix(_INTENT_MARK)) for mark in marks if mark.startswith(_INTENT_MARK)]
        self._stale_intents.update(intents, [event.cause or 0])
        if task := getattr(event, "task", None):
            self._stale_tasks.add(task)
        match event:
            case ItemLinked() | ItemGone():
                self._stale_items |= {event.item, f"{PREFIX}{event.plane}"}
            case IntentPicked():
                self._stale_tasks.update(event.tasks)
            case PlaneConnected():
                self._stale_tasks.update(self.tasks)
                self._stale_intents.update(self.asks)

    def _note_line(self, event: Event, text: str) -> None:
        paper = self.papers.get(event.seq)
        if isinstance(event, IntentRecorded):
            seq = seq_of(event.id)
            self.lines.append(Line(event.at, digest.line_of(event, text.encode()), self.asks[seq].path, None, seq))
        elif paper and paper.kind == "brief":
            said = f"{paper.sender} briefed {paper.to}" + (f" on {paper.task}" if paper.task else "")
            self.lines.append(Line(event.at, said, paper.path, paper.task, None))
        elif type(event) in digest.LINES and not (isinstance(event, ReportPublished) and event.to != OPERATOR):
            said = self.clean(digest.line_of(event, text.encode()))  # It may show a field that is someone's text.
            self.lines.append(Line(event.at, said, paper.path if paper else None, getattr(event, "task", None), None))

    def _note_team(self, event: Event, text: str) -> None:
        match event:
            case TeamFounded():
                self.founded = id_of(event)
            case TeamConfigured():
                self.manifest, self.operating_model = event.manifest, text
            case TeamChartered():
                self.charter = text
            case HistoryImported():
                self.copies |= dict.fromkeys(one.copy for one in event.copies)
            case SpawnSucceeded() | ConversationSeen() if event.conversation and event.conversation.transcript:
                self.transcripts[event.conversation.transcript] = event.agent
            case IntentRecorded() if event.to and event.transcript:
                self.transcripts.setdefault(event.transcript, event.to)

    def _note_intent(self, event: Event, text: str) -> None:
        if isinstance(event, IntentRecorded):
            seq = self.origins[event.id] = seq_of(event.id)
            self.asks[seq] = Ask(path_of("intent", event.said_at or event.at, event.id), identity=event.identity)
            self._stale_intents.add(seq)
        elif isinstance(event, IntentsDismissed):
            self.asks |= {seq: replace(self.asks[seq], reason=text) for seq in event.intents if seq in self.asks}

    def _note_paper(self, event: Event, text: str) -> None:
        def paper(kind: PaperKind, mail: BriefIssued | HandoffSubmitted, **more: Any) -> Paper:
            return Paper(
                kind, id := id_of(mail), path_of(kind, mail.at, id), mail.at, mail.sender, mail.to, text, **more
            )

        match event:
            case JobOpened():
                self._job = event
            case BriefIssued() if (job := self._job) and job.seq == event.seq - 1:
                self.papers[event.seq] = paper(
                    "brief", event, job=job.job, task=job.order.task, intent=job.order.intent
                )
            case BriefIssued():
                self.papers[event.seq] = paper("brief", event)
            case HandoffSubmitted():
                self.papers[event.seq] = paper(
                    "handoff",
                    event,
                    job=event.job,
                    task=event.task,
                    intent=event.cites,
                    outcome="failed" * event.failed,
                )
            case HandoffAccepted(cause=int(seq)) if seq in self.papers:
                self.papers[seq] = replace(self.papers[seq], outcome=self.papers[seq].outcome or "accepted")
            case HandoffRejected(cause=int(seq)) if seq in self.papers:
                self.papers[seq] = replace(self.papers[seq], outcome="rejected", reason=text)

    def _note_import(self, event: Imported, carried: Carried) -> None:
        past = Past(event.origin, event.plane, facts := self.clean_json(carried.facts))
        if isinstance(event, IntentImported):
            seq = self.origins[event.origin] = event.cause or 0
            self.asks[seq] = replace(self.asks[seq], past=past)
        elif isinstance(event, PaperImported):
            self.papers[event.seq] = Paper(
                kind=event.kind,
                id=id_of(event),
                path=path_of(event.kind, event.written_at, id_of(event)),
                at=event.written_at,
                sender=facts.get("from", ""),
                to=facts.get("to", ""),
                text=self.clean(carried.text),
                intent=event.intent,
                outcome=facts.get("outcome", ""),
                reason=facts.get("reason", ""),
                past=past,
            )
