from datetime import timedelta
from itertools import takewhile

from sisobus.domain.agents.commands import AgentToken
from sisobus.domain.agents.events import (
    AgentGone,
    AgentRemoved,
    PaneOpened,
    SpawnFailed,
    SpawnSucceeded,
    TokenIssued,
)
from sisobus.domain.effects.commands import Retried, RetryDeadLetter
from sisobus.domain.effects.events import AttemptBegan, AttemptFailed, EffectAbandoned, EffectRetried
from sisobus.domain.effects.owed import current_ref, dead_letters, has_work, progress_of
from sisobus.domain.effects.state import Attempt, Progress, effect_id
from sisobus.domain.effects.work import (
    Begin,
    Fail,
    IssueLifeToken,
    RecordClosed,
    RecordForwarded,
    RecordGone,
    RecordPane,
    RecordReady,
    RecordReceipt,
    RecordSent,
    RecordSpawnFailure,
    Ref,
)
from sisobus.domain.errors import Refused
from sisobus.domain.event import Record
from sisobus.domain.ids import seq_of
from sisobus.domain.messages.decide import bounce, notice
from sisobus.domain.messages.events import BriefIssued, MessagesForwarded, MessagesReceived, MessagesSent
from sisobus.domain.messages.queries import first_of, unread
from sisobus.domain.names import OPERATOR, quoted
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State

TURN_MESSAGES = 500
TURN_BYTES = 256 * 1024
"""A backlog goes as one turn, since each wake-up costs the whole context; but a turn must fit in it."""

FIRST_RETRY_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 60


def _stale(ref: Ref) -> Refused:
    return Refused("stale_attempt", f"The {ref.kind} for {ref.agent} has moved on. Drop this job.")


def _current(ref: Ref, state: State) -> Progress:
    if current_ref(state, ref.agent) != ref:
        raise _stale(ref)
    return progress_of(state, ref)


def _latest(ref: Ref, seq: int, state: State) -> Attempt:
    attempt = _current(ref, state).attempt
    if attempt is None or attempt.seq != seq:
        raise _stale(ref)
    return attempt


def _next_turn(state: State, name: str) -> tuple[int, ...]:
    inbox = state.inboxes[name]
    unsent = list(takewhile(lambda mail: mail.seq > inbox.sent, reversed(inbox.mail.values())))
    return tuple(mail.seq for mail in first_of(reversed(unsent), TURN_MESSAGES, TURN_BYTES))


@decides(Begin)
def begin(command: Begin, state: State, context: Context) -> list[Record]:
    ref = command.ref
    progress = _current(ref, state)
    if progress.dead or (progress.attempt and not progress.attempt.failed) or not has_work(state, ref):
        raise _stale(ref)
    messages = _next_turn(state, ref.agent) if ref.kind in ("deliver", "forward") else ()
    cause = messages[0] if messages else ref.life
    return [(AttemptBegan(ref.agent, ref.kind, progress.failures + 1, messages, command.mark, cause=cause), b"")]


@decides(Fail)
def fail(command: Fail, state: State, context: Context) -> list[Record]:
    ref, reason = command.ref, command.reason[:500]
    progress = _current(ref, state)
    attempt = progress.attempt
    if progress.dead or command.attempt != (attempt.seq if attempt else None):
        raise _stale(ref)
    pause = min(FIRST_RETRY_SECONDS * 2**progress.failures, LONGEST_RETRY_SECONDS)
    doubted = attempt.messages if attempt and command.maybe_sent else ()
    retry_at = context.at + timedelta(seconds=pause)
    records: list[Record] = [
        (AttemptFailed(ref.agent, ref.kind, reason, retry_at, doubted, cause=command.attempt), b"")
    ]
    if progress.failures + 1 >= context.max_attempts:
        text = (
            f"Gave up trying to {ref.kind} for {ref.agent} after {progress.failures + 1} attempts: {reason}\n"
            f"Its mail is kept. When the cause is fixed, run "
            f"`sisobus dead-letters retry {effect_id(ref.kind, ref.agent)} --team {state.team}`."
        )
        records.append((EffectAbandoned(ref.agent, ref.kind, reason, cause=state.seq + 1), b""))
        records.append(notice(OPERATOR, text, cause=state.seq + 2))
    return records


@decides(RetryDeadLetter, lambda outcome: Retried(effect_id(outcome.events[0].effect, outcome.events[0].agent)))
def retry(command: RetryDeadLetter, state: State, context: Context) -> list[Record]:
    for letter in dead_letters(state):
        if letter.id == command.id:
            return [(EffectRetried(letter.agent, letter.kind, cause=letter.seq), b"")]
    raise Refused(
        "unknown_dead_letter",
        f"There is no dead letter {quoted(command.id)}. `sisobus dead-letters` lists them.",
    )


@decides(RecordPane)
def record_pane(command: RecordPane, state: State, context: Context) -> list[Record]:
    attempt = _latest(command.ref, command.attempt, state)
    return [(PaneOpened(command.ref.agent, command.pane, cause=attempt.seq), b"")]


@decides(IssueLifeToken, lambda outcome: AgentToken(outcome.events[0].agent, outcome.token))
def issue_life_token(command: IssueLifeToken, state: State, context: Context) -> list[Record]:
    _current(command.ref, state)
    return [(TokenIssued(command.ref.agent, context.token_hash, cause=command.ref.life), b"")]


@decides(RecordReady)
def record_ready(command: RecordReady, state: State, context: Context) -> list[Record]:
    _current(command.ref, state)
    agent = state.agents[command.ref.agent]
    if agent.pane is None:
        raise _stale(command.ref)
    return [(SpawnSucceeded(agent.name, agent.pane, command.session, cause=agent.life), b"")]


@decides(RecordSpawnFailure)
def record_spawn_failure(command: RecordSpawnFailure, state: State, context: Context) -> list[Record]:
    ref = command.ref
    _current(ref, state)
    # The spawn's own brief goes back with it, or trying the same spawn again would brief the agent twice.
    brief = unread(state, ref.agent).get(ref.life + 1)
    briefs = [brief] if isinstance(brief, BriefIssued) and brief.cause == ref.life else []
    return [
        (SpawnFailed(ref.agent, cause=ref.life), command.account.encode()),
        *bounce(ref.agent, briefs, "its spawn failed", state.seq + 1, state),
    ]


@decides(RecordSent)
def record_sent(command: RecordSent, state: State, context: Context) -> list[Record]:
    attempt = _latest(command.ref, command.attempt, state)
    if attempt.sent:
        return []
    sent = MessagesSent(command.ref.agent, attempt.messages, command.channel, command.awaits_receipt, cause=attempt.seq)
    return [(sent, b"")]


@decides(RecordReceipt)
def record_receipt(command: RecordReceipt, state: State, context: Context) -> list[Record]:
    attempt = _current(command.ref, state).attempt
    mail = unread(state, command.ref.agent)
    seqs = tuple(sorted({seq for seq in map(seq_of, command.ids) if seq in mail}))
    if not seqs:
        return []
    cause = attempt.seq if attempt else seqs[0]
    return [(MessagesReceived(command.ref.agent, seqs, "transcript", cause=cause), b"")]


@decides(RecordGone)
def record_gone(command: RecordGone, state: State, context: Context) -> list[Record]:
    ref = command.ref
    attempt = _current(ref, state).attempt
    records: list[Record] = []
    if attempt and not attempt.failed:
        failed = AttemptFailed(ref.agent, ref.kind, command.reason, context.at, attempt.messages, cause=attempt.seq)
        records.append((failed, b""))
    return [*records, (AgentGone(ref.agent, command.reason, cause=ref.life), b"")]


@decides(RecordForwarded)
def record_forwarded(command: RecordForwarded, state: State, context: Context) -> list[Record]:
    attempt = _latest(command.ref, command.attempt, state)
    return [(MessagesForwarded(command.ref.agent, attempt.messages, tuple(command.ids), cause=attempt.seq), b"")]


@decides(RecordClosed)
def record_closed(command: RecordClosed, state: State, context: Context) -> list[Record]:
    attempt = _latest(command.ref, command.attempt, state)
    return [(AgentRemoved(command.ref.agent, cause=attempt.seq), b"")]
