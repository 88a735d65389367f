"""One step for one item. Each looks before it acts, and each write is on the log before it is sent."""

from collections.abc import Callable
from typing import TypeVar

import msgspec

from sisobus.client.session import Session
from sisobus.domain.effects.work import Begin, Fail
from sisobus.domain.names import first_line
from sisobus.domain.plane.state import COMMENT
from sisobus.domain.plane.work import Chore, RecordLink, RecordOutcome, RecordSightings
from sisobus_workers.plane import texts
from sisobus_workers.plane.project import Project, Row
from sisobus_workers.plane.watch import Watch, in_order
from sisobus_workers.plane.wire import Rejected, Throttled, Unreachable, Wire

T = TypeVar("T")


class InFlight(Exception):
    """An earlier attempt has left no trace yet, and Plane may still be at it. A second could make twins."""


class Step:
    def __init__(
        self, chore: Chore, bus: Session, wire: Wire, project: Project, watch: Watch, clean: Callable[[str], str]
    ) -> None:
        self._chore, self._bus, self._wire, self._project = chore, bus, wire, project
        self._watch, self._clean = watch, clean
        self._attempt = chore.attempt.seq if chore.attempt else None

    def take(self) -> None:
        steps = {"create": self._create, "find": self._find, "comment": self._comment}
        try:
            steps.get(self._chore.step, self._move)()
        except Rejected as error:
            self._project.forget()
            if self._chore.step != "check":
                self._bus.call(Fail(self._chore.ref, self._attempt, error.message))
            if error.http in (403, 500):  # The next item would fare no better, if that is Plane's own trouble.
                raise

    def _write(self, mark: str, send: Callable[[], T]) -> T:
        self._wire.check_rest()
        self._attempt = self._bus.call(Begin(self._chore.ref, mark)).attempt
        try:
            return send()
        except (Throttled, Unreachable) as error:
            if isinstance(error, Throttled) or not error.maybe_sent:
                self._bus.call(RecordOutcome(self._chore.ref, "withdrawn"))
            raise

    def _is_clear(self) -> bool:
        """Call it when no trace of an earlier attempt was found."""
        chore = self._chore
        if chore.attempt is None or chore.attempt.failed:
            return True
        if 0 <= chore.age < 2 * self._wire.tracker.timeout_seconds:
            raise InFlight
        self._bus.call(Fail(chore.ref, self._attempt, "Plane did not answer, and has no trace of the write."))
        return False

    def _link(self, row: Row) -> None:
        for sighting in self._project.sightings([row]):
            self._bus.call(RecordLink(self._chore.ref, sighting))
            self._bus.call(RecordSightings(self._chore.ref.life, [sighting]))
            return
        self._bus.call(
            Fail(self._chore.ref, self._attempt, f"{self._project.key_of(row)} is in no state of its project.")
        )

    def _look(self, external_id: str) -> Row | None:
        try:
            return self._project.by_external_id(external_id)
        except Rejected:
            self._watch.poll()
            if not (twins := self._watch.ours.get(external_id)):
                raise
            return in_order(twins)[0]

    def _create(self) -> None:
        chore, external_id = self._chore, self._chore.external_id or ""
        # For a first attempt the sweep was the look, which halves the requests of a backlog.
        row = self._look(external_id) if chore.attempt or external_id in self._watch.ours else None
        if row is None and self._is_clear():
            assert chore.group is not None
            fields = self._project.changes(chore.group, chore.is_intent) | self._words()
            try:
                row = self._write(chore.group, lambda: self._project.create(external_id, fields))
            except Rejected:
                if (row := self._look(external_id)) is None:
                    raise
        if row:
            self._link(row)

    def _words(self) -> dict[str, str]:
        line, _, rest = (text := self._chore.text).partition("\n\n")
        if not self._chore.is_intent and line.endswith("...") and first_line(rest) == line:
            text = f"{first_line(self._clean(rest))}\n\n{rest}"  # It was cut from a brief, perhaps inside a passphrase.
        text = self._clean(text)
        line, _, description = text.partition("\n\n")
        name, description = (
            (texts.first_sentence(text), text) if self._chore.is_intent else (texts.title(line), description)
        )
        return {"name": name or "No title"} | ({"description_html": texts.as_html(description)} if description else {})

    def _find(self) -> None:
        if found := self._project.by_key(self._chore.key or ""):
            self._link(msgspec.convert(found, Row))
        else:
            self._bus.call(RecordOutcome(self._chore.ref, "gone"))

    def _fetch(self) -> Row | None:
        chore = self._chore
        if row := self._project.by_id(chore.id or ""):
            return row
        self._project.check()
        twin = self._look(chore.external_id) if chore.external_id else None
        if twin and twin.id != chore.id:
            self._link(twin)
        else:
            self._bus.call(RecordOutcome(chore.ref, "gone"))
        return None

    def _move(self) -> None:
        chore, group = self._chore, self._chore.group
        if (row := self._fetch()) is None or chore.step == "check":
            return
        if any(seen.group != chore.theirs for seen in self._project.sightings([row])):
            self._see(row)
        elif not self._is_clear():
            return
        elif group is None:
            self._bus.call(RecordOutcome(chore.ref, "withdrawn"))
        else:
            fields = self._project.changes(group)
            self._see(self._write(group, lambda: self._project.change(row.id, fields)))

    def _see(self, row: Row | None) -> None:
        self._bus.call(RecordSightings(self._chore.ref.life, self._project.sightings([row] if row else [])))

    def _comment(self) -> None:
        chore = self._chore
        if (row := self._fetch()) is None:
            return
        if not (chore.attempt and self._project.has_comment(row.id, chore.comment_id)):
            html = texts.as_html(self._clean(chore.text))
            if not (
                self._is_clear() and self._write(COMMENT, lambda: self._project.comment(row.id, chore.comment_id, html))
            ):
                return
        self._bus.call(RecordOutcome(chore.ref, "commented"))
