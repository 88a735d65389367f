"""What follows when a worker sees an agent stop, or mail fail to reach it."""

from datetime import timedelta

from sisobus.domain.effects.owed import current, oldest_pending
from sisobus.domain.effects.work import RecordLoss, RecordSnag, RecordStall, RecordStop
from sisobus.domain.event import Record
from sisobus.domain.ids import id_of
from sisobus.domain.messages.decide import bounce, notice
from sisobus.domain.messages.events import MessagesLost, MessagesStalled
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import OPERATOR
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State
from sisobus.domain.turns.events import AgentSnagged, TurnEnded, TurnFailed
from sisobus.domain.turns.state import rest_seconds
from sisobus.domain.turns.waits import end_wait

WAKE_UPS = 10
"""Tripling the rest each time, ten span four and a half hours, which outlasts most rate limits."""


@decides(RecordStop, lambda outcome: bool(outcome.events))
def record_stop(command: RecordStop, state: State, context: Context) -> list[Record]:
    current(command.ref, state)
    name, stop, detail = command.ref.agent, command.stop, command.detail[:500]
    turns, records = state.turns[name], list[Record]()
    if command.answering != turns.answering:
        return []  # It used more mail after the worker had looked.
    if turns.answering and stop.how == "failed" and turns.errors < WAKE_UPS:
        rest = timedelta(seconds=rest_seconds(turns.errors))
        text = "Your last turn died on a rate limit or an API error. Go on with the mail that you were working on."
        failed = TurnFailed(name, context.at + rest, cause=turns.answering)
        earlier = [mail for seq, mail in unread(state, name).items() if seq == turns.nudge]  # Urgent mail passed it.
        return [
            (failed, detail.encode()),
            notice(name, text, state.seq + 1),
            *bounce(name, earlier, "a newer notice replaces it", state.seq + 1, state),
        ]
    if turns.answering and stop.how != "blocked":
        records.append((TurnEnded(name, stop, cause=turns.answering), b""))
        if stop.how == "failed":
            text = (
                f"{turns.errors + 1} turns of {name} in a row died, the last on: {detail}\n"
                f"It is not woken again. When the cause is fixed, send {name} a message."
            )
            records.append(notice(OPERATOR, text, state.seq + 1, urgent=True))  # An urgent one is paged.
    if stop.how == "idle" and turns.nudge in unread(state, name) and turns.rest_left(context.at):
        # A person, or urgent mail, has given it a good turn since. Waits end at the next look.
        ended = records or [(TurnEnded(name, stop, cause=turns.nudge), b"")]
        return [*ended, *bounce(name, [unread(state, name)[turns.nudge]], "it has recovered", state.seq + 1, state)]
    pending = oldest_pending(state, name) if turns.waits else None
    for seq, wait in turns.waits.items():
        # Mail from before the wait is still to be worked on, so this is not the stop that the waiter means.
        too_early = stop.how != "blocked" and pending is not None and (pending.seq < seq or turns.errors > 0)
        if turns.told.get(wait.waiter) != stop.marker and not too_early:
            records += end_wait(name, seq, wait, stop, detail, seq)
    return records


@decides(RecordLoss)
def record_loss(command: RecordLoss, state: State, context: Context) -> list[Record]:
    current(command.ref, state)
    handover = state.turns[command.ref.agent].handover
    if handover is None:
        return []
    seqs = tuple(handover.messages)
    return [(MessagesLost(command.ref.agent, seqs, command.reason, cause=seqs[0]), b"")]


@decides(RecordStall)
def record_stall(command: RecordStall, state: State, context: Context) -> list[Record]:
    current(command.ref, state)
    name = command.ref.agent
    mail = oldest_pending(state, name)
    if mail is None or state.turns[name].stalled:
        return []
    advice = f"Look with `sisobus attach {name} --team {state.team}`; if {name} has it after all, ack it."
    if command.ref.kind == "alert":
        advice = f"Resume or spawn {name} in team {state.team}, or close it to bounce its mail."
    text = f"Mail to {name} is stuck, starting with {id_of(mail)}: {command.reason}. "
    text += f"It is kept, and goes on by itself once that changes. {advice}"
    return [
        (MessagesStalled(name, (mail.seq,), command.reason, cause=mail.seq), b""),
        notice(OPERATOR, text, state.seq + 1),
    ]


@decides(RecordSnag)
def record_snag(command: RecordSnag, state: State, context: Context) -> list[Record]:
    current(command.ref, state)
    name, reason = command.ref.agent, command.reason[:300]
    if bool(reason) == bool(state.turns[name].snag):
        return []
    text = f"{name} {reason}. Look with `sisobus attach {name} --team {state.team}`."
    return [
        (AgentSnagged(name, reason, cause=command.ref.life), b""),
        *[notice(OPERATOR, text, state.seq + 1)] * bool(reason and not command.silently),
    ]
