from collections.abc import Sequence

from sisobus.domain.history.commands import Entry
from sisobus.domain.history.queries import entry_from
from sisobus.domain.ids import id_of
from sisobus.domain.messages.events import HandoffRejected, HandoffSubmitted
from sisobus.domain.pages.commands import HandoffView, ReadEntries, Verdict
from sisobus.domain.registry import Context, answers
from sisobus.domain.state import State


@answers(ReadEntries)
def entries(query: ReadEntries, state: State, context: Context) -> list[Entry]:
    context.recall(state, query.seqs)
    return [entry_from(context.past[seq], context.bodies[seq]) for seq in query.seqs if seq in context.past]


def handoffs(recent: Sequence[int], decisions: Sequence[int], state: State, context: Context) -> list[HandoffView]:
    """`decisions` are the acceptances and rejections since the first of `recent`."""
    verdicts: dict[int | None, Verdict] = {job.handoff: "waiting" for job in state.jobs.values()}
    seqs = sorted({*recent, *filter(None, verdicts)}, reverse=True)
    context.recall(state, [*seqs, *decisions])
    for decision in map(context.past.__getitem__, decisions):
        verdicts[decision.cause] = "rejected" if isinstance(decision, HandoffRejected) else "accepted"
    return [
        HandoffView(
            id=id_of(event),
            at=event.at,
            sender=event.sender,
            to=event.to,
            task=event.task,
            intent=event.cites,
            failed=event.failed,
            verdict=verdicts.get(seq, "closed"),
            text=context.text(state, seq),
            screenshots=[shot.sha256 for shot in event.screenshots],
        )
        for seq in seqs
        if isinstance(event := context.past[seq], HandoffSubmitted)
    ]
