"""The team page, from facts that are already redacted."""

from collections.abc import Sequence
from datetime import date
from functools import partial

from msgspec import Struct

from sisobus.domain.intents.commands import Intent
from sisobus.domain.jobs.handoffs import account_in
from sisobus.domain.tasks.commands import TaskView
from sisobus.domain.usage.spend import dollars
from sisobus.pages.chart import chart
from sisobus.pages.facts import Facts
from sisobus.pages.parts import children_of, commands_in, item_url, short_ids, when
from sisobus.pages.prose import prose
from sisobus.pages.templates import render

NEWEST_INTENTS = 8
BATCH_INTENTS = 250
_COLUMNS = {
    "Pending": ("pending",),
    "In progress": ("in_progress",),
    "Blocked or failed": ("failed", "blocked"),
    "Ended": ("completed", "dissolved"),
}


class Column(Struct, frozen=True):
    title: str
    count: int
    tasks: list[TaskView]


class Shelf(Struct, frozen=True):
    """Intents, newest first. A browser lays out only the batches that are opened, however many there are."""

    count: int
    newest: list[Intent]
    batches: list[list[Intent]]


def _shelf(oldest_first: list[Intent]) -> Shelf:
    older = oldest_first[:-NEWEST_INTENTS]
    # Counted from the oldest, so that a new intent moves none of them to another batch.
    batches = [older[start : start + BATCH_INTENTS][::-1] for start in range(0, len(older), BATCH_INTENTS)]
    return Shelf(len(oldest_first), oldest_first[-NEWEST_INTENTS:][::-1], batches[::-1])


def _board(tasks: Sequence[TaskView], counts: dict[str, int]) -> list[Column]:
    return [
        Column(
            title,
            sum(counts.get(status, 0) for status in statuses),
            [task for task in (tasks[::-1] if title == "Ended" else tasks) if task.status in statuses],
        )
        for title, statuses in _COLUMNS.items()
    ]


def team_page(facts: Facts, today: date) -> str:
    status = facts.status
    return render(
        "team.html",
        facts=facts,
        status=status,
        today=today,
        needs=[commands_in(str(need)) for need in status.needs_operator],
        children=children_of(status.agents),
        chart=chart(facts.cost.groups, today, status.day_budget),
        board=_board(facts.tasks, status.tasks),
        missed=_shelf([intent for intent in facts.intents if intent.missed]),
        settled=_shelf([intent for intent in facts.intents if not intent.missed]),
        on_page={one.id for one in facts.tasks} | {one.id for one in facts.intents},
        zone=facts.changed.astimezone().tzname(),
        when=partial(when, today),
        item_url=partial(item_url, facts.tracker),
        dollars=dollars,
        prose=prose,
        short_ids=short_ids,
        account=account_in,
    )
