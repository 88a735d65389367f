"""Attempts, and the outcomes of those that carry mail."""

from datetime import datetime, timedelta

from sisobus.domain.effects.commands import Retried, RetryDeadLetter
from sisobus.domain.effects.events import AttemptBegan, AttemptFailed, EffectAbandoned, EffectRetried
from sisobus.domain.effects.owed import LONGEST_RETRY_SECONDS, current, may_wake, stale
from sisobus.domain.effects.queries import dead_letters
from sisobus.domain.effects.state import Attempt, DeadLetter, effect_id
from sisobus.domain.effects.work import (
    Begin,
    Fail,
    RecordForwarded,
    RecordReceipt,
    RecordSent,
    Ref,
)
from sisobus.domain.errors import Refused
from sisobus.domain.event import Record
from sisobus.domain.ids import id_of, seq_of
from sisobus.domain.messages.decide import notice
from sisobus.domain.messages.events import MessagesForwarded, MessagesReceived, MessagesSent
from sisobus.domain.messages.queries import first_of, unread
from sisobus.domain.messages.state import Inbox
from sisobus.domain.names import OPERATOR, quoted
from sisobus.domain.registry import Context, Outcome, decides
from sisobus.domain.state import State
from sisobus.domain.subscriptions.events import EventsRetried
from sisobus.domain.subscriptions.state import letter_id

TURN_MESSAGES = 500
TURN_BYTES = 256 * 1024
"""A backlog goes as one turn, since each wake-up costs the whole context; but a turn must fit in it."""

FIRST_RETRY_SECONDS = 0.5


def latest(ref: Ref, seq: int, state: State) -> Attempt:
    attempt = current(ref, state).attempt
    if attempt is None or attempt.seq != seq:
        raise stale(ref)
    return attempt


def cut_short(ref: Ref, state: State, reason: str, context: Context) -> list[Record]:
    """The life ends with an attempt open, whose mail it may or may not have had."""
    if (attempt := current(ref, state).attempt) is None or attempt.failed:
        return []
    return [(AttemptFailed(ref.agent, ref.kind, reason, context.at, attempt.messages, cause=attempt.seq), b"")]


def _next_turn(command: Begin, state: State, now: datetime) -> tuple[int, ...]:
    name = command.ref.agent
    if command.ref.kind == "forward":
        chosen = first_of(unread(state, name).values(), TURN_MESSAGES, TURN_BYTES)
    else:
        inbox = state.inboxes.get(name) or Inbox()
        priorities = (True, False) if not command.only_urgent and may_wake(state, name, now) else (True,)
        unsent = [mail for urgent in priorities for mail in reversed(list(inbox.unsent(urgent)))]
        chosen = first_of(unsent, TURN_MESSAGES, TURN_BYTES)
    if not chosen:
        raise stale(command.ref)
    return tuple(mail.seq for mail in chosen)


@decides(Begin)
def begin(command: Begin, state: State, context: Context) -> list[Record]:
    ref = command.ref
    progress = current(ref, state)
    if progress.dead or (progress.attempt and not progress.attempt.failed):
        raise stale(ref)
    messages = _next_turn(command, state, context.at) if ref.kind in ("deliver", "forward") else ()
    cause = messages[0] if messages else ref.life
    inbox = state.inboxes.get(ref.agent) or Inbox()
    repeats = tuple(seq for seq in messages if inbox.was_offered(inbox.mail[seq]))
    return [
        (AttemptBegan(ref.agent, ref.kind, progress.failures + 1, messages, command.mark, repeats, cause=cause), b"")
    ]


@decides(Fail)
def fail(command: Fail, state: State, context: Context) -> list[Record]:
    ref, reason = command.ref, command.reason[:500]
    progress = current(ref, state)
    attempt = progress.attempt
    if progress.dead or command.attempt != (attempt.seq if attempt else None):
        raise stale(ref)
    pause = min(FIRST_RETRY_SECONDS * 2**progress.failures, LONGEST_RETRY_SECONDS)
    doubted = attempt.messages if attempt and command.maybe_sent else ()
    retry_at = context.at + timedelta(seconds=pause)
    records: list[Record] = [
        (AttemptFailed(ref.agent, ref.kind, reason, retry_at, doubted, cause=command.attempt), b"")
    ]
    if progress.failures + 1 >= context.max_attempts:
        oldest = next(iter(unread(state, ref.agent).values()), None)
        kept = f"Its mail is kept, starting with {id_of(oldest)}. " if oldest else ""
        verb = "write to Plane" if ref.kind == "plane" else ref.kind
        text = (
            f"Gave up trying to {verb} for {ref.agent} after {progress.failures + 1} attempts: {reason}\n"
            f"{kept}When the cause is fixed, run "
            f"`sisobus dead-letters retry {effect_id(ref.kind, ref.agent)} --team {state.team}`."
        )
        records.append((EffectAbandoned(ref.agent, ref.kind, reason, cause=state.seq + 1), b""))
        records.append(notice(OPERATOR, text, cause=state.seq + 2))
    return records


def revival(letter: DeadLetter, cause: int) -> Record:
    if letter.kind == "subscription":
        return EventsRetried(letter.id.partition(":")[2], cause=cause), b""
    return EffectRetried(letter.agent, letter.kind, cause=cause), b""


def _retried(outcome: Outcome) -> Retried:
    event = outcome.events[0]
    if isinstance(event, EventsRetried):
        return Retried(letter_id(event.subscription))
    return Retried(effect_id(event.effect, event.agent))


@decides(RetryDeadLetter, _retried)
def retry(command: RetryDeadLetter, state: State, context: Context) -> list[Record]:
    for letter in dead_letters(state):
        if letter.id == command.id:
            return [revival(letter, letter.seq)]
    raise Refused(
        "unknown_dead_letter",
        f"There is no dead letter {quoted(command.id)}. `sisobus dead-letters` lists them.",
    )


@decides(RecordSent)
def record_sent(command: RecordSent, state: State, context: Context) -> list[Record]:
    attempt = latest(command.ref, command.attempt, state)
    mark = attempt.mark if command.awaits_receipt else ""
    sent = MessagesSent(command.ref.agent, attempt.messages, command.channel, command.awaits_receipt, mark)
    sent.cause = attempt.seq
    return [(sent, b"")]


@decides(RecordReceipt)
def record_receipt(command: RecordReceipt, state: State, context: Context) -> list[Record]:
    current(command.ref, state)
    mail = unread(state, command.ref.agent)
    seqs = tuple(sorted({seq for seq in map(seq_of, command.ids) if seq in mail}))
    return [(MessagesReceived(command.ref.agent, seqs, "transcript", cause=seqs[0]), b"")] if seqs else []


@decides(RecordForwarded)
def record_forwarded(command: RecordForwarded, state: State, context: Context) -> list[Record]:
    attempt = latest(command.ref, command.attempt, state)
    return [(MessagesForwarded(command.ref.agent, attempt.messages, tuple(command.ids), cause=attempt.seq), b"")]
