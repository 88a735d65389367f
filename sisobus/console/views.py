"""What each view shows. Every value is the answer to a declared command, and no list is longer than a page."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from sisobus.console import handoffs
from sisobus.console.address import Address, View
from sisobus.console.asking import Ask
from sisobus.domain.effects.commands import ListDeadLetters
from sisobus.domain.errors import SisobusError
from sisobus.domain.gates.commands import ListApprovals
from sisobus.domain.history.commands import ReadLog, Why
from sisobus.domain.history.past import ShowPastStatus
from sisobus.domain.installation.commands import ListTeams
from sisobus.domain.intents.commands import ListIntents, ShowIntent
from sisobus.domain.links.commands import ListLinks
from sisobus.domain.messages.commands import ReadInbox
from sisobus.domain.names import check_known
from sisobus.domain.search.commands import ListThreads, Search, ShowThread
from sisobus.domain.tasks.commands import ListTasks, ShowTask, TaskView
from sisobus.domain.tasks.state import TaskStatus
from sisobus.domain.teams.commands import Change, ReadDigest, ShowSetup, ShowStatus, Status
from sisobus.domain.usage.commands import ListBudgets

R = TypeVar("R")
Values = dict[str, Any]

PAGE = 40
MESSAGES = 20
COLUMN = 8
CHANGES = 8
LINKED_CHANGES = 3
NEARBY_EVENTS = 9
_EVERY = 10**9
_COLUMNS: dict[str, tuple[TaskStatus, ...]] = {
    "Pending": ("pending",),
    "In progress": ("in_progress",),
    "Blocked or failed": ("failed", "blocked"),
    "Completed": ("completed",),
}


def _page(items: Sequence[R], at: Address) -> Values:
    return {"rows": items[at.skip : at.skip + PAGE], "more": len(items) > at.skip + PAGE}


def _newest_first(one_too_many: Sequence[R]) -> Values:
    return {"rows": one_too_many[::-1][:PAGE], "more": len(one_too_many) > PAGE}


async def _links(ask: Ask) -> Values:
    links, pulled = await ask(ListLinks()), defaultdict[str, list[Change]](list)
    with suppress(SisobusError):  # It reads every team, and the card of one that is damaged says so.
        for change in reversed(await ask(ReadDigest(limit=LINKED_CHANGES, all=True)) if links else []):
            pulled[change.team].append(change)
    return {"links": links, "pulled": dict(pulled)}


async def teams(ask: Ask, at: Address) -> Values:
    async def status_of(team: str) -> Status | SisobusError:
        try:
            return await ask(ShowStatus(team=team))
        except SisobusError as error:  # One team's damaged log hides no other.
            return error

    page = _page(await ask(ListTeams()), at)
    rows = [(one.team, await status_of(one.team)) for one in page["rows"]]
    return page | {"rows": rows} | await _links(ask)


async def agents(ask: Ask, at: Address, status: Status) -> Values:
    return {"changes": (await ask(ReadDigest(limit=CHANGES)))[::-1]}


async def agent(ask: Ask, at: Address, status: Status) -> Values:
    members = {one.name: one for one in status.agents}
    check_known(at.id, members, "agent")
    if members[at.id].state == "unstarted":
        return {"agent": members[at.id], "conversation": None, "threads": [], "handoffs": []}
    return {
        "agent": members[at.id],
        "conversation": await ask(ShowThread(f"@{at.id}", 5)),
        "threads": (await ask(ListThreads(at.id, COLUMN))).threads,
        "handoffs": await handoffs.waiting(at.id, ask, status),
    }


async def inbox(ask: Ask, at: Address, status: Status) -> Values:
    return {"messages": await ask(ReadInbox(limit=MESSAGES))}


async def threads(ask: Ask, at: Address, status: Status) -> Values:
    return {"found": await ask(ListThreads(at.agent, PAGE, at.before))}


async def thread(ask: Ask, at: Address, status: Status) -> Values:
    return {"conversation": await ask(ShowThread(at.id, MESSAGES, at.before))}


async def tasks(ask: Ask, at: Address, status: Status) -> Values:
    async def newest(which: TaskStatus, limit: int, skip: int = 0) -> list[TaskView]:
        return await ask(ListTasks(which, None, _EVERY, limit, skip)) if status.tasks.get(which) else []

    if at.status:
        return _newest_first(await newest(at.status, PAGE + 1, at.skip))
    board = {
        title: {which: (await newest(which, COLUMN))[::-1] for which in statuses}
        for title, statuses in _COLUMNS.items()
    }
    return {"board": board}


async def task(ask: Ask, at: Address, status: Status) -> Values:
    one = await ask(ShowTask(at.id))
    waiting = await handoffs.waiting(one.assignee, ask, status)
    return {"task": one, "handoffs": [handoff for handoff in waiting if handoff.task == one.id]}


async def approvals(ask: Ask, at: Address, status: Status) -> Values:
    waiting = sorted(await ask(ListApprovals()), key=lambda one: one.reviewer != "operator")
    handed_off = handoffs.senders(status)
    return _page(waiting, at) | {
        "handoffs": [one for name in handed_off[:COLUMN] for one in await handoffs.waiting(name, ask, status)],
        "further": handed_off[COLUMN:],
        "budgets": [one for one in await ask(ListBudgets()) if one.state == "stopped"],
    }


async def dead_letters(ask: Ask, at: Address, status: Status) -> Values:
    return _page(await ask(ListDeadLetters()), at)


async def intents(ask: Ask, at: Address, status: Status) -> Values:
    query = ListIntents(at.only == "missed", limit=PAGE + 1, set_aside=at.only == "set-aside", skip=at.skip)
    return _newest_first(await ask(query))


async def intent(ask: Ask, at: Address, status: Status) -> Values:
    return {"trace": await ask(ShowIntent(at.id))}


async def search(ask: Ask, at: Address, status: Status | None) -> Values:
    query = Search(at.q, [at.kind] if at.kind else (), at.agent, all=status is None, limit=PAGE, cursor=at.cursor)
    return {"found": await ask(query) if at.q.strip() else None}


async def history(ask: Ask, at: Address, status: Status) -> Values:
    seq = status.seq if at.seq is None else max(1, min(at.seq, status.seq))
    since = max(0, min(seq - 1 - NEARBY_EVENTS // 2, status.seq - NEARBY_EVENTS))
    return {
        "then": status if seq == status.seq else await ask(ShowPastStatus(seq)),
        "chain": await ask(Why(seq)),
        "nearby": (await ask(ReadLog(since))).events[:NEARBY_EVENTS],
    }


_OF_A_TEAM: dict[View, Callable[[Ask, Address, Status], Awaitable[Values]]] = {
    "agents": agents,
    "agent": agent,
    "inbox": inbox,
    "threads": threads,
    "thread": thread,
    "tasks": tasks,
    "task": task,
    "approvals": approvals,
    "dead-letters": dead_letters,
    "intents": intents,
    "intent": intent,
    "search": search,
    "history": history,
}


async def gather(ask: Ask, at: Address, values: Values) -> str:
    """Fill `values`, and name the template. After a refusal they still have enough for the frame around it."""
    if at.team is None:
        values |= await (search(ask, at, None) if at.view == "search" else teams(ask, at))
        return "search" if at.view == "search" else "teams"
    manifest = (await ask(ShowSetup())).manifest
    # First, so that a change while the others are read is after the seq from which the browser listens.
    values |= {"status": (status := await ask(ShowStatus())), "manifest": manifest}
    values |= await _OF_A_TEAM[at.view](ask, at, status)
    return at.view
