"""Getting mail to a running agent, and finding out what became of it."""

import os
import time

import msgspec
from msgspec import Struct

from sisobus.domain.agents.state import Conversation
from sisobus.domain.effects.state import Attempt
from sisobus.domain.effects.work import Parcel, ReadParcels, RecordLoss, RecordReceipt, RecordSent, RecordStall
from sisobus.domain.ids import seq_of
from sisobus.domain.messages.envelope import wrap
from sisobus.domain.turns.state import TYPED, Turns
from sisobus_workers.harnesses import transcripts, typing
from sisobus_workers.harnesses.base import Harness, Sight
from sisobus_workers.job import Job
from sisobus_workers.panes import shells, terminal
from sisobus_workers.seat import Seat

ENTER_SECONDS = 1
HURRY_SECONDS = 3
STUCK_SECONDS = 15
"""A box that has not taken its Enter by then is reported, and gets another only this often."""


class Mark(Struct):
    """Where a later job will find the traces of an attempt."""

    channel: str
    receipts: bool
    transcript: str | None
    offset: int
    note: int
    """Left on the pane by a submit. A seq would not do, since a restore can bring the same one round again."""


def _mark(text: str) -> Mark:
    return msgspec.json.decode(text, type=Mark)


def _text(parcels: list[Parcel]) -> str:
    return "\n".join(wrap(parcel.message, parcel.repeat) for parcel in parcels)


def _sightings(job: Job, harness: Harness, conversation: Conversation | None) -> tuple[list[str], list[str]]:
    work, offsets = job.work, dict[str, int]()
    if conversation and conversation.transcript:
        offsets[conversation.transcript] = 0  # It may have moved to a new one since, as on `/clear`.
    for source in (work.attempt, work.turns.handover if work.turns else None):
        if source and (mark := _mark(source.mark)).transcript:
            offsets[mark.transcript] = mark.offset
    return transcripts.sightings(offsets, work.mailbox.unreceived, harness.read_row)


def settle(job: Job, harness: Harness, seat: Seat | None, conversation: Conversation | None) -> bool:
    """Record what earlier attempts can be seen to have done. True if that was anything."""
    attempt, mailbox = job.work.attempt, job.work.mailbox
    queued, used = _sightings(job, harness, conversation) if mailbox.unreceived else ([], [])
    sent = False
    if attempt:
        mark, seen = _mark(attempt.mark), {*queued, *used}
        ours = [id for id in mailbox.unreceived if seq_of(id) in attempt.messages]
        sent = not ours or not seen.isdisjoint(ours) or (seat is not None and seat.pane.last_submitted == mark.note)
        if sent:
            job.bus.call(RecordSent(job.ref, attempt.seq, mark.channel, mark.receipts))
    if used:
        job.bus.call(RecordReceipt(job.ref, used))
    return sent or bool(used)


def begin(job: Job, harness: Harness, seat: Seat, sight: Sight, turns: Turns) -> str | None:
    """Hand over the next turn's mail, or say what stands in the way."""
    mailbox, failed = job.work.mailbox, job.work.attempt
    if sight.state in ("blocked", "unknown"):
        return "a dialog is open" if sight.state == "blocked" else "the agent does not respond"
    only_urgent = sight.state == "busy" and not sight.listening
    if only_urgent and not mailbox.urgent:
        return "the agent is still in its turn"
    own = harness.own_channel(sight, mailbox.urgent)
    # Its own channel is second choice once that has failed, but mail must not wait behind a draft for that.
    if (
        own is None
        or turns.losses > 1
        or (turns.losses and mailbox.repeats)
        or (failed and _mark(failed.mark).channel != TYPED)
    ):
        obstacle = typing.obstacle(harness, seat)
        if obstacle and (own is None or turns.losses > 1):
            return obstacle
        own = own if obstacle else None
    if mailbox.repeats:
        harness.withdraw(seat, sight, mailbox.repeats)
        if settle(job, harness, seat, sight.conversation):
            return None
    transcript = sight.conversation.transcript if sight.conversation else None
    offset = os.path.getsize(transcript) if transcript else 0
    mark = Mark(own or TYPED, sight.conversation is not None, transcript, offset, int.from_bytes(os.urandom(6)))
    begun = job.begin(msgspec.json.encode(mark).decode(), only_urgent)
    text = _text(begun.parcels)
    if own:
        harness.hand_over(seat, sight, text, mailbox.urgent)
    elif job.launch.harness == "command":
        above_a_shell = job.launch.adopted and shells.would_follow(seat.processes[0])
        seat.host.submit(seat.pane, terminal.keystrokes(text, seat.pane.tty, above_a_shell), mark.note)
    elif not (typing.paste(harness, seat, text) and _submit(job, harness, seat, text, mark)):
        return None
    job.bus.call(RecordSent(job.ref, begun.attempt, mark.channel, mark.receipts))
    return None


def _submit(job: Job, harness: Harness, seat: Seat, text: str, mark: Mark) -> bool:
    job.memo.write_text(str(mark.note))  # So that a later job which finds the box empty knows why.
    job.pause = ENTER_SECONDS
    return typing.submit(harness, seat, text)


def finish(job: Job, harness: Harness, seat: Seat, sight: Sight, attempt: Attempt) -> None:
    """An attempt that has left no trace yet: its worker died, or its paste is still in the box."""
    mark, age = _mark(attempt.mark), time.time() - attempt.at.timestamp()
    if job.launch.harness == "command":
        job.fail("The worker stopped while typing.", maybe_sent=seat.pane.last_submitted is None)
        return
    # Urgent mail cannot wait for the end of a turn to show what became of this attempt.
    given_up = _has_not_got_it(harness, sight, attempt.at.timestamp()) or (
        job.work.mailbox.urgent and age > HURRY_SECONDS
    )
    box = harness.box(seat) if mark.channel == TYPED and sight.state != "blocked" else None
    if box == "" and job.age_of_memo(str(mark.note)) is not None:
        job.bus.call(RecordSent(job.ref, attempt.seq, TYPED, mark.receipts))
    elif box and typing.shows(box, text := _text(job.bus.call(ReadParcels(attempt.seq)))):
        if _submit(job, harness, seat, text, mark):
            job.bus.call(RecordSent(job.ref, attempt.seq, TYPED, mark.receipts))
        elif age > STUCK_SECONDS:
            job.bus.call(RecordStall(job.ref, "it is in the input box, which does not take Enter"))
            job.pause = STUCK_SECONDS
    elif given_up and (mark.channel != TYPED or box == ""):
        job.fail("The agent shows no trace of the mail.")
    elif age > job.work.manifest.escalate_after_minutes * 60 > 0:
        job.bus.call(RecordStall(job.ref, "what became of the last attempt cannot be seen"))


def give_up_on_the_channel(job: Job, harness: Harness, seat: Seat, sight: Sight, turns: Turns) -> bool:
    """Mail that was typed, or is seen to be queued, is never sent to the same life again."""
    handover = turns.handover
    if handover is None or handover.channel == TYPED or not _has_not_got_it(harness, sight, handover.at.timestamp()):
        return False
    if any(_sightings(job, harness, sight.conversation)):
        return False
    if seat.takes_keys() and typing.holds_only(harness.box(seat), job.work.mailbox.unreceived):
        seat.host.press(seat.pane, "Enter")  # On Esc, pi moves what it had queued into its box.
        job.pause = ENTER_SECONDS
        return False
    job.bus.call(RecordLoss(job.ref, f"it went into the {handover.channel}, but never reached the transcript"))
    return True


def _has_not_got_it(harness: Harness, sight: Sight, sent_at: float) -> bool:
    return sight.at_rest and time.time() - max(sent_at, sight.since) > harness.receipt_seconds
