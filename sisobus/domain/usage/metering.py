"""Recording what the follower finds in transcripts."""

from typing import cast

from sisobus.domain.agents.roster import jobs_of
from sisobus.domain.draft import Draft
from sisobus.domain.errors import Refused
from sisobus.domain.event import Record
from sisobus.domain.names import OPERATOR
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State
from sisobus.domain.usage.commands import FinishReading, Lead, RecordTrouble, RecordUsage
from sisobus.domain.usage.events import Charge, ConversationRead, ReadingFailed, UsageRecorded, request_mark
from sisobus.domain.usage.spend import Spend
from sisobus.domain.usage.state import Followed, Meter
from sisobus.domain.usage.stops import meter_of, tasks_of


def lead_of(id: str, followed: Followed, state: State) -> Lead:
    meter = state.usage.meters[followed.meter]
    agent = state.agents.get(meter.agent)
    if agent is None or agent.life != followed.life or agent.state in ("parked", "gone"):
        return Lead(id, meter.agent, followed, True, None, False)
    pid = agent.pane.pid if agent.pane and meter.session == followed.session else None
    return Lead(id, agent.name, followed, False, pid, bool(agent.launch and agent.launch.adopted))


def _work(meter: Meter, state: State, context: Context) -> tuple[str | None, str | None]:
    """The task and the intent that it is spending on."""
    if meter is meter_of(meter.agent, state):
        if (tasks := tasks_of(meter.agent, state)) and (task := state.board.open.get(tasks[0])):
            return task.id, task.terms.authority.intent
        if jobs := jobs_of(meter.agent, state):
            return jobs[0].order.task, jobs[0].order.intent
    ended = meter.until is None or (meter is meter_of(meter.agent, state) and meter.until < context.at)
    return (None, None) if ended else (meter.task, meter.intent)


def _counted(state: State, context: Context) -> dict[str, Spend]:
    seqs = sorted({seq for seqs in context.marked.values() for seq in seqs})
    context.recall(state, seqs)
    counted: dict[str, Spend] = {}
    for seq in seqs:
        for charge in cast(UsageRecorded, context.past[seq]).charges:
            if request_mark(charge.key) in context.marked:
                counted.setdefault(charge.key, Spend()).add(charge.spend)
    return counted


@decides(RecordUsage)
def record_usage(command: RecordUsage, state: State, context: Context) -> list[Record]:
    if (followed := state.usage.followed.get(command.conversation)) is None:
        raise Refused("stale_attempt", "That conversation has been read to its end. Drop this.")
    meter, counted = state.usage.meters[followed.meter], _counted(state, context)
    charges = tuple(
        Charge(one.key, one.model, context.day_of(one.at), more)
        for one in command.requests
        if not (followed.since and one.at < followed.since) and (more := one.spend.beyond(counted.get(one.key)))
    )
    news = meter.session == followed.session and command.context not in (None, meter.context)
    if not (charges or news or command.skipped > meter.skipped.get(followed.session, 0)):
        return []
    event = UsageRecorded(meter.agent, followed.meter, followed.session, charges, *_work(meter, state, context))
    event.context, event.skipped, event.cause = command.context if news else None, command.skipped, followed.life
    return [(event, b"")]


@decides(FinishReading)
def finish_reading(command: FinishReading, state: State, context: Context) -> list[Record]:
    followed = state.usage.followed.get(command.conversation)
    if followed is None or followed.life != command.life:
        return []  # A later life has taken it up.
    return [(ConversationRead(command.conversation, cause=followed.life), b"")]


@decides(RecordTrouble)
def record_trouble(command: RecordTrouble, state: State, context: Context) -> list[Record]:
    followed, draft, reason = (
        state.usage.followed.get(command.conversation),
        Draft(state, context),
        command.reason[:500],
    )
    if followed and bool(reason) != bool(followed.trouble):
        seq = draft.add(ReadingFailed(command.conversation, reason, cause=followed.life))
        if reason:
            draft.tell(
                OPERATOR,
                _unread(state.usage.meters[followed.meter].agent, f"its transcript cannot be read: {reason}"),
                seq,
            )
    return draft.records


def _unread(name: str, reason: str) -> str:
    return f"No budget sees what {name} spends, and your words to it are not kept, since {reason}"


def blind_spots(state: State) -> list[str]:
    """Agents in a harness whose transcript is not being read."""
    usage, untold = state.usage, "its harness does not say where its transcript is. Close it, and spawn it instead."
    return [
        *[
            _unread(usage.meters[one.meter].agent, f"its transcript cannot be read: {one.trouble}")
            for one in usage.followed.values()
            if one.trouble and usage.meters[one.meter] is meter_of(usage.meters[one.meter].agent, state)
        ],
        *[
            _unread(name, untold)
            for name, agent in state.agents.items()
            if agent.state == "running" and agent.conversation is None and meter_of(name, state)
        ],
    ]
