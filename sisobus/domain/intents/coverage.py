"""What became of each intent."""

import re
from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from sisobus.domain.errors import Denied, Refused
from sisobus.domain.event import Event, Record
from sisobus.domain.ids import id_of, seq_of
from sisobus.domain.intents import commands, events
from sisobus.domain.intents.citing import intent_named, recall_all
from sisobus.domain.intents.commands import Intent, Paper, Standing
from sisobus.domain.intents.events import IntentRecorded, Words
from sisobus.domain.jobs.events import JobOpened
from sisobus.domain.limits import body_of
from sisobus.domain.messages.events import BriefIssued, HandoffSubmitted
from sisobus.domain.names import OPERATOR, first_line
from sisobus.domain.registry import Context, Outcome, decides
from sisobus.domain.state import State
from sisobus.domain.tasks.board import views
from sisobus.domain.tasks.events import TaskAdded
from sisobus.domain.usage.spend import Figures, Spend

EXCERPT_BYTES = 400
LISTED_CHARACTERS = 1500


def _said_at(event: Event) -> datetime:
    return (event.said_at if isinstance(event, IntentRecorded) else None) or event.at


def _named(ids: Sequence[str], state: State, context: Context) -> list[int]:
    recall_all(ids, state, context)
    return list(dict.fromkeys(intent_named(id, state, context).seq for id in ids))


def _ruled(outcome: Outcome) -> commands.Ruled:
    return commands.Ruled(sum(len(event.intents) for event in outcome.events))


@decides(commands.DismissIntents, _ruled)
def dismiss(command: commands.DismissIntents, state: State, context: Context) -> list[Record]:
    in_bulk, reason = command.every or command.before is not None, body_of(command.reason.strip())
    if in_bulk == bool(command.ids):
        raise Refused("invalid_request", "Name the intents to dismiss, or ask for every missed one, but not both.")
    if in_bulk and context.caller.name != OPERATOR:
        raise Denied("not_allowed", "Only the operator dismisses intents without naming them. Give their ids.")
    seqs = state.intents.open() if in_bulk else _named(command.ids, state, context)
    if command.before:
        context.recall(state, seqs)
        seqs = [seq for seq in seqs if _said_at(context.past[seq]) < command.before]
    missed = tuple(filter(state.intents.missed.__contains__, seqs))
    return [(events.IntentsDismissed(missed, cause=missed[0]), reason)] if missed else []


@decides(commands.RestoreIntents, _ruled)
def restore(command: commands.RestoreIntents, state: State, context: Context) -> list[Record]:
    seqs = tuple(seq for seq in _named(command.ids, state, context) if seq not in state.intents.missed)
    return [(events.IntentsRestored(seqs, cause=seqs[0]), b"")] if seqs else []


def number_of(event: Words) -> int:
    return seq_of(event.id) if isinstance(event, IntentRecorded) else event.seq


def _standing(seq: int, recorded: IntentRecorded | None, linked: Sequence[Event], state: State) -> Standing:
    if recorded is None or seq in state.intents.aside:
        return "set_aside" if recorded else "unconfirmed"
    if seq in state.intents.missed:
        return "missed"
    acts = [event for event in linked if not isinstance(event, (Words, HandoffSubmitted))]
    if not acts:
        return "chatter"
    return "dismissed" if isinstance(acts[-1], events.IntentsDismissed) else "covered"


def view(event: Words, body: bytes, linked: Sequence[Event], state: State, whole: bool = False) -> Intent:
    """`linked` are the events that have its mark."""
    seq, recorded = number_of(event), next((one for one in (event, *linked) if isinstance(one, IntentRecorded)), None)
    status, tasks = _standing(seq, recorded, linked, state), [one for one in linked if isinstance(one, TaskAdded)]
    text = (body if whole or status != "set_aside" else body[:EXCERPT_BYTES]).decode(errors="ignore")
    known = recorded or IntentRecorded(event.size, "relayed", heard=id_of(event), actor=event.actor, at=event.at)
    keys = (state.plane.key_of_task(task.task) or task.terms.authority.tracker for task in tasks)
    return Intent(
        id=known.id,
        at=_said_at(known),
        text=text,
        kind=known.kind,
        session=known.session,
        source=known.source,
        plane=state.plane.key_of_intent(seq) or next(filter(None, keys), None),
        by=known.actor if known.source == "relayed" else OPERATOR,
        to=known.to,
        transcript=known.transcript,
        team=state.team,
        status=status,
        missed=status == "missed",
        uncovered=[
            re.sub(r"\A[.,;]\s", "", text[start:end]).strip() for start, end in state.intents.missed.get(seq, ())
        ],
        tasks=[task.task for task in tasks],
        size=event.size,
        redacted=known.redacted,
        cut=known.cut,
    )


def shortened(intent: Intent) -> Intent:
    """An agent pays for all that it reads."""

    def start(text: str) -> str:
        rest = f"\n[cut: sisobus intent show {intent.id}]"
        return text if len(text) <= LISTED_CHARACTERS else text[:LISTED_CHARACTERS] + rest

    return replace(intent, text=start(intent.text), uncovered=list(map(start, intent.uncovered[:10])))


def _paper(mail: BriefIssued | HandoffSubmitted, job: str | None, task: str | None, text: str) -> Paper:
    return Paper(id_of(mail), mail.at, mail.sender, mail.to, job, task, text)


def trace(seq: int, marked: Sequence[int], state: State, context: Context) -> commands.Trace:
    context.recall(state, [seq, *marked])
    event, linked, spent = context.past[seq], [context.past[one] for one in marked], state.usage
    assert isinstance(event, Words)
    intent = view(event, context.bodies[seq], linked, state, whole=True)
    jobs = [one for one in linked if isinstance(one, JobOpened)]
    context.recall(state, [job.seq + 1 for job in jobs])
    passages = {one.task: one.terms.authority.passage for one in linked if isinstance(one, TaskAdded)}
    dismissals = [one for one in linked if isinstance(one, events.IntentsDismissed) and intent.status == "dismissed"]
    return commands.Trace(
        intent=intent,
        tasks=[
            commands.CitingTask(
                task.id,
                task.title,
                task.status,
                intent.text[slice(*span)] if (span := passages[task.id]) else None,
                task.plane or task.tracker,
                Figures.of(spent.tasks.get(task.id, Spend())),
            )
            for task in views(intent.tasks, state, context)
        ],
        briefs=[
            _paper(brief, job.job, job.order.task, _gist(context.text(state, brief.seq), brief.sender))
            for job in jobs
            if isinstance(brief := context.past[job.seq + 1], BriefIssued)
        ],
        handoffs=[
            _paper(one, one.job, one.task, context.text(state, one.seq))
            for one in linked
            if isinstance(one, HandoffSubmitted)
        ],
        relayed_to=[one.team for one in linked if isinstance(one, events.IntentRelayed)],
        dismissal=next((commands.Dismissal(e.actor, e.at, context.text(state, e.seq)) for e in dismissals[-1:]), None),
        cost=Figures.of(spent.intents.get(intent.id, Spend())),
    )


def _gist(order: str, sender: str) -> str:
    return first_line(order.partition(f"\n\nThe brief, from {sender}:\n")[2])
