"""What the state says is still to be done. Jobs are made from this, and are never the record of it."""

from datetime import datetime

from msgspec import Struct

from sisobus.domain.effects.commands import ListDeadLetters
from sisobus.domain.effects.state import DeadLetter, EffectKind, Progress, effect_id
from sisobus.domain.effects.work import Look, Ref, Work
from sisobus.domain.event import EPOCH
from sisobus.domain.ids import id_of
from sisobus.domain.messages.addressing import is_remote
from sisobus.domain.messages.queries import unread
from sisobus.domain.registry import Context, answers
from sisobus.domain.state import State

LOCAL = "local"

_KIND_WHILE: dict[str, EffectKind] = {"starting": "spawn", "running": "deliver", "closing": "close"}


class Effect(Struct, frozen=True):
    ref: Ref
    not_before: datetime = EPOCH
    host: str = LOCAL


def current_ref(state: State, name: str) -> Ref | None:
    """The one kind of effect that can be owed to this agent or address as things stand."""
    if is_remote(name):
        return Ref("forward", name, 0)
    agent = state.agents.get(name)
    if agent is None or agent.state not in _KIND_WHILE:
        return None
    return Ref(_KIND_WHILE[agent.state], name, agent.life)


def progress_of(state: State, ref: Ref) -> Progress:
    return state.effects.get(effect_id(ref.kind, ref.agent)) or Progress()


def has_work(state: State, ref: Ref) -> bool:
    inbox = state.inboxes.get(ref.agent)
    return ref.kind in ("spawn", "close") or (inbox is not None and inbox.has_unsent())


def owed(state: State, name: str) -> Effect | None:
    ref = current_ref(state, name)
    if ref is None:
        return None
    progress = progress_of(state, ref)
    unsettled = progress.attempt is not None and not progress.attempt.failed
    if progress.dead or not (unsettled or has_work(state, ref)):
        return None
    return Effect(ref, progress.not_before or EPOCH)


@answers(Look)
def look(query: Look, state: State, context: Context) -> Work | None:
    ref = current_ref(state, query.agent)
    if ref is None or ref.kind != query.kind:
        return None
    effect, attempt, mail = owed(state, ref.agent), progress_of(state, ref).attempt, unread(state, ref.agent)
    return Work(
        ref=ref,
        agent=state.agents.get(ref.agent),
        due=effect is not None and effect.not_before <= context.at,
        attempt=attempt,
        unreceived=[id_of(mail[seq]) for seq in (attempt.messages if attempt else ()) if seq in mail],
        now=context.at,
    )


def dead_letters(state: State) -> list[DeadLetter]:
    return [progress.dead for progress in state.effects.values() if progress.dead]


@answers(ListDeadLetters)
def list_dead_letters(query: ListDeadLetters, state: State, context: Context) -> list[DeadLetter]:
    return dead_letters(state)
