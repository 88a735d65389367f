"""What a worker is told of its job, and what the operator is told of those that were given up."""

from datetime import datetime
from itertools import chain

from sisobus.domain.effects.commands import ListDeadLetters
from sisobus.domain.effects.owed import (
    current_ref,
    is_called_off,
    is_kept_waiting,
    is_restarting,
    may_rest,
    may_wake,
    oldest_pending,
    owed,
    progress_of,
    unanswered,
)
from sisobus.domain.effects.state import DeadLetter
from sisobus.domain.effects.work import Look, Mailbox, Work
from sisobus.domain.event import EPOCH
from sisobus.domain.gates.standing import is_held
from sisobus.domain.ids import id_of
from sisobus.domain.messages.queries import wakes
from sisobus.domain.messages.state import Inbox
from sisobus.domain.registry import Context, answers
from sisobus.domain.state import State
from sisobus.domain.teams.personas import persona_of
from sisobus.domain.usage.budgets import urgency
from sisobus.domain.workspaces.state import PREFIX


def _mailbox(state: State, name: str, attempted: tuple[int, ...], now: datetime) -> Mailbox:
    inbox, turns, pending = state.inboxes.get(name) or Inbox(), state.turns[name], oldest_pending(state, name)
    repeats = list(filter(inbox.was_offered, chain(inbox.unsent(True), inbox.unsent(False))))
    traced = {*attempted, *(turns.handover.messages if turns.handover else ()), *[mail.seq for mail in repeats]}
    since = max(pending.at, state.agents[name].since, turns.rest_until or EPOCH) if pending else now
    return Mailbox(
        normal=may_wake(state, name, now),
        urgent=wakes(state, name, only_urgent=True),
        repeats=list(map(id_of, repeats)),
        pending_for=(now - since).total_seconds() if pending else None,
        unreceived=[id_of(inbox.mail[seq]) for seq in sorted(traced) if seq in inbox.mail],
        all_received=not any(mail.wakes() for mail in inbox.mail.values()),
        last_sent=max(inbox.sent),
    )


@answers(Look)
def look(query: Look, state: State, context: Context) -> Work | None:
    ref = current_ref(state, query.agent)
    if ref is None or ref.kind != query.kind:
        return None
    effect, attempt = owed(state, ref.agent), progress_of(state, ref).attempt
    delivering = ref.kind == "deliver"
    workspace = state.workspaces[ref.agent.removeprefix(PREFIX)] if ref.kind == "workspace" else None
    return Work(
        ref=ref,
        agent=state.agents.get(ref.agent),
        due=effect is not None and effect.seconds_left(context.at) <= 0 and not is_kept_waiting(state, ref),
        attempt=attempt,
        turns=state.turns.get(ref.agent),
        mailbox=_mailbox(state, ref.agent, attempt.messages if attempt else (), context.at)
        if delivering
        else Mailbox(),
        manifest=state.manifest,
        now=context.at,
        unanswered={job.id: job.mail_id for job in unanswered(state, ref.agent)} if delivering else {},
        held=is_held(state, ref.agent),
        budget=urgency(ref.agent, state, context) if delivering else "",
        called_off=workspace is not None and is_called_off(workspace, state),
        may_rest=delivering and may_rest(state, ref.agent),
        persona=persona_of(ref.agent, state),
        workspace=workspace,
        surroundings=state.surroundings,
        restarting=is_restarting(state, ref.agent),
    )


def dead_letters(state: State) -> list[DeadLetter]:
    effects = [progress.dead for progress in state.effects.values() if progress.dead]
    return effects + [one.letter for one in state.subscriptions.named.values() if one.letter]


@answers(ListDeadLetters)
def list_dead_letters(query: ListDeadLetters, state: State, context: Context) -> list[DeadLetter]:
    return dead_letters(state)
