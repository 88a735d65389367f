"""Bringing in what a companion repo holds. The hub has taken its secrets out by now."""

import re
from collections import Counter

import msgspec

from sisobus.domain.companion.commands import Added, ImportItems, Item
from sisobus.domain.companion.events import Carried, IntentImported, PaperImported
from sisobus.domain.draft import Draft
from sisobus.domain.event import Record
from sisobus.domain.ids import id_of
from sisobus.domain.intents.events import IntentRecorded, IntentsDismissed, PassageCovered
from sisobus.domain.intents.ledger import ASIDE_BYTES
from sisobus.domain.intents.passages import is_chatter
from sisobus.domain.intents.state import Span
from sisobus.domain.limits import body_of
from sisobus.domain.registry import Context, Outcome, decides
from sisobus.domain.state import State


def spans_of(passages: tuple[str, ...] | list[str], text: str) -> tuple[Span, ...]:
    """None at all if one is not there, so that the whole counts as missed."""
    spans, end = [], 0
    for passage in filter(None, passages):
        if (start := text.find(passage, end)) < 0:
            return ()
        spans.append((start, end := start + len(passage)))
    return tuple(spans)


def _add_intent(draft: Draft, item: Item) -> None:
    body, status = item.text.encode(), item.status
    if status is None:
        idle = item.form == "command" or is_chatter(item.text)
        status = "set_aside" if len(body) > ASIDE_BYTES else "chatter" if idle else "missed"
    recorded = IntentRecorded(len(body), item.source, kind=item.form, said_at=item.at, to=item.to, cut=item.cut)
    recorded.session, recorded.identity, recorded.redacted = item.session, item.identity, item.redacted
    recorded.chatter, recorded.aside = status == "chatter", status == "set_aside"
    seq = draft.add(recorded, body)
    imported = IntentImported(origin=item.origin, plane=item.plane, covered=status == "covered", cause=seq)
    draft.add(imported, msgspec.json.encode(Carried(item.facts)))
    left = spans_of(item.uncovered, item.text) if status == "missed" else ()
    if left or status == "covered":
        draft.add(PassageCovered(left, cause=seq))
    elif status == "dismissed":
        draft.add(IntentsDismissed((seq,), cause=seq), item.reason or "It was dismissed before it was imported.")


def _added(outcome: Outcome) -> Added:
    papers = Counter(event.kind for event in outcome.events if isinstance(event, PaperImported))
    return Added(sum(isinstance(one, IntentImported) for one in outcome.events), papers["brief"], papers["handoff"])


@decides(ImportItems, _added)
def import_items(command: ImportItems, state: State, context: Context) -> list[Record]:
    known = {mark for mark, seqs in context.marked.items() if seqs}
    new = [item for item in command.items if known.isdisjoint(item.marks())]
    seqs = [int(found[1]) for item in new if (found := re.match(r"m(\d{1,15})-", item.origin))]
    context.recall(state, seqs)
    draft, native = Draft(state, context), {id_of(context.past[seq]) for seq in seqs if seq in context.past}
    for item in new:
        if item.origin in native or not known.isdisjoint(item.marks()):
            continue
        body_of(item.text.strip()[:1])
        known.update(item.marks())
        if item.kind == "intent":
            _add_intent(draft, item)
        else:
            paper = PaperImported(
                origin=item.origin, plane=item.plane, kind=item.kind, written_at=item.at, intent=item.intent
            )
            draft.add(paper, msgspec.json.encode(Carried(item.facts, item.text)))
    return draft.records
