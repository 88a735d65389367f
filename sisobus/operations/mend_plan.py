"""Working out what is to stand in the place of a log's damaged entries. Nothing is changed here."""

import os
from datetime import UTC, datetime

from msgspec import Struct

from sisobus.domain import losses, rules
from sisobus.domain.archive.cuts import after_cut
from sisobus.domain.archive.events import ErasureBegan, ErasureFinished
from sisobus.domain.archive.state import Cut
from sisobus.domain.event import Event, Record
from sisobus.domain.restores.commands import NoteMend
from sisobus.domain.restores.events import EventLost
from sisobus.domain.state import State
from sisobus.store import codec, survey
from sisobus.store.backups import Backup
from sisobus.store.codec import Fields
from sisobus.store.mending import Plan
from sisobus.store.notes import note
from sisobus.store.reader import Reader
from sisobus.store.replacing import summed
from sisobus.store.survey import Found


class _Damage(Struct):
    found: dict[int, Found] = {}
    commits: dict[int, str] = {}
    """Of the events on either side of damage, by which a backup is known to be of the same history."""
    began: dict[int, tuple[Cut, ...]] = {}
    finished: dict[int, int] = {}
    """Erasures, both by the event that began them."""
    numbered: list[Event] = []

    def note(self, event: Event | None) -> None:
        if event and losses.number_of(event):
            self.numbered.append(event)
        elif isinstance(event, ErasureBegan):
            self.began[event.seq] = event.cuts
        elif isinstance(event, ErasureFinished):
            self.finished[event.cause or 0] = event.seq


async def _look(reader: Reader, upto: int) -> _Damage:
    damage, before = _Damage(), Found(0, sound=True)
    async for found in survey.survey(reader, upto):
        if not found.sound:
            damage.found[found.seq] = found
        for one in () if found.sound and before.sound else (before, found):
            if one.event and not isinstance(one.event, EventLost):
                damage.commits[one.seq] = one.event.commit
        damage.note((before := found).event)
    return damage


def _from_backup(backup: Backup, log: str, damage: _Damage) -> dict[int, Fields]:
    """A commit names a whole history up to its event. So an entry is taken if the next that both have is the same."""
    taken, unproven, seq = dict[int, Fields](), dict[int, Fields](), 0
    for page in backup.entries(log):
        for fields in page:
            if (seq := seq + 1) in damage.found:
                unproven[seq] = fields
            if seq in damage.commits:
                if codec.decode_fields(log, [fields], seq)[0][0].commit != damage.commits[seq]:
                    return taken
                taken |= unproven
                unproven.clear()
    return taken | unproven


def _as_erased(log: str, taken: dict[int, Fields], damage: _Damage, backup_ends: int) -> dict[int, Fields]:
    """A backup from before an erasure still has the secret."""
    for seq, fields in taken.items():
        damage.note(codec.decode_fields(log, [fields], seq)[0][0])
    if any(began not in damage.began and seq > backup_ends for began, seq in damage.finished.items()):
        return {}  # What it erased is not known any more.
    for began, cuts in sorted(damage.began.items()):
        for cut in cuts if damage.finished.get(began, backup_ends + 1) > backup_ends else ():
            if cut.seq in taken:
                taken[cut.seq] = summed(*after_cut(cut, *taken[cut.seq][:2]))
    return taken


async def make_plan(
    reader: Reader, installation: str, backup: Backup | None, doubt: str | None
) -> tuple[Plan, NoteMend, State]:
    """With what it would record, and the state that it would lead to."""
    log, at, commit = reader.team, datetime.now(UTC), installation + os.urandom(4).hex()
    stored = backup.contents.logs.get(log) if backup else None
    upto = last = await survey.last_seq(reader)
    if not last:
        upto = max(stored.head.seq if stored else 0, len(losses.founding(log, installation)))
        doubt = "lost its whole log, and has only what a backup held" if stored else "lost its whole log"
    damage, taken = await _look(reader, upto), {}
    if backup and stored and damage.found:
        taken = _as_erased(log, _from_backup(backup, log, damage), damage, stored.head.seq)

    unread = [seq for seq, found in damage.found.items() if found.event is None and seq not in taken]
    instead = losses.stand_ins(log, installation, unread, damage.numbered)

    state, refold, changed = State(log), None, dict[int, Record]()
    whole, texts, lost = list[int](), list[int](), list[int]()
    async for seq, event, body, sound in survey.survey(reader, upto):
        if sound:
            pass
        elif event and body is not None:  # Only its checksum was hit.
            whole.append(seq)
        elif seq in taken:
            [(event, body)] = codec.decode_fields(log, [taken[seq]], seq)
            whole.append(seq)
        elif event:
            body = losses.LOST_TEXT
            texts.append(seq)
        else:
            event = losses.stamped(instead[seq], seq, at, commit)
            body = losses.LOST_TEXT if body is None and losses.number_of(event) else body
            refold = refold or losses.Refold(state)
            lost.append(seq)
        assert event is not None
        if refold is None:
            rules.fold(state, [event])
        elif (folded := refold.add(event)) is not event:
            event, sound = folded, False
            lost.append(seq)
        if not sound:
            changed[seq] = event, body or b""
    state = refold.state if refold else state

    given_up = {*texts, *lost}
    recovered = [seq for seq in whole if seq not in given_up]
    used = backup.contents.id if backup and taken else None
    texts = sorted({*texts}.difference(lost))
    account = NoteMend(used, losses.spans_of(recovered), losses.spans_of(texts), losses.spans_of(lost), doubt)
    entries = dict(zip(changed, codec.encode(list(changed.values())), strict=True))
    entries |= {seq: taken[seq] for seq in recovered if seq in taken}  # As stored, to match a sealed file's checksum.
    told = note(account, state, at, commit)
    entries |= zip((event.seq for event, _ in told), codec.encode(told), strict=True)
    return Plan(last, entries), account, state
