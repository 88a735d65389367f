"""Which files an export has, and what those say that are about the whole team."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, ParamSpec, TypeVar

import msgspec

from sisobus import kit
from sisobus.companion import entries
from sisobus.companion.chronicle import FOLDERS, Ask, Chronicle, Line, Paper
from sisobus.companion.entries import Entry, plane_of, task_name
from sisobus.companion.folder import File
from sisobus.companion.markup import (
    BANNER,
    VISIBILITY,
    document,
    inline,
    json_line,
    json_list,
    minute,
    page,
    row,
    table,
)
from sisobus.companion.team_yaml import CHARTER, OPERATING_MODEL, team_yaml
from sisobus.domain.companion.commands import Overview
from sisobus.domain.names import first_line
from sisobus.domain.usage.spend import dollars

P = ParamSpec("P")
R = TypeVar("R")

OPTIONAL = (CHARTER, OPERATING_MODEL)
"""These go when the team no longer has one."""
MOST_LISTED = 50


def _line(line: Line, plane: str | None) -> tuple[str, str]:
    """Its day, and the rest."""
    day, time = minute(line.at).split()
    when = f"[{time}]({line.path})" if line.path else time
    return day, f"{when} {inline(line.text)}" + (f" ({inline(plane)})" if plane else "")


def _titled(title: str, *blocks: str) -> str:
    return page(f"{BANNER}\n# {title}", *blocks)


def _and_more(count: int, where: str) -> str:
    return f"And {count - MOST_LISTED:,} more, in {where}." if count > MOST_LISTED else ""


class Layout:
    def __init__(self, chronicle: Chronicle) -> None:
        self.chronicle = chronicle
        self._made: dict[tuple[object, object], tuple[object, Any]] = {}

    def _once(self, key: object, make: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """It is made again only when what it is made from has changed."""
        earlier = self._made.get((make, key))
        if earlier is None or earlier[0] != args:
            earlier = self._made[make, key] = args, make(*args, **kwargs)
        made: R = earlier[1]
        return made

    def files(self, overview: Overview) -> dict[str, File]:
        chronicle = self.chronicle
        worded = chronicle.clean_json({name: getattr(overview, name) for name in ("agents", "approvals", "cost")})
        overview = msgspec.convert(msgspec.to_builtins(overview) | worded, Overview)
        asks = sorted(chronicle.asks.items(), key=lambda one: (one[1].intent and one[1].intent.at, one[0]))
        lines = [self._once(number, _line, one, self._plane_of(one)) for number, one in enumerate(chronicle.lines)]
        texts = {
            "team.yaml": team_yaml(chronicle),
            CHARTER: chronicle.charter and document(chronicle.charter),
            OPERATING_MODEL: chronicle.operating_model and document(chronicle.operating_model),
            "DIGEST.md": self._digest(overview, [ask for _, ask in asks], lines),
            "LOG.md": self._log(lines),
            "state.json": self._state(overview),
            **dict(self._front_doors()),
        }
        return {path: File.of(text) for path, text in texts.items() if text} | dict(self._entries(asks))

    def _front_doors(self) -> Iterator[tuple[str, str]]:
        for path in sorted((kit.BUILT_IN / "companion").glob("*.md")):
            text = kit.read(path).replace("{{team}}", self.chronicle.team)
            yield "AGENTS.md" if path.stem == "top" else f"{path.stem}/AGENTS.md", f"{BANNER}\n{text}"

    def _plane_of(self, line: Line) -> str | None:
        if task := self.chronicle.tasks.get(line.task or ""):
            return plane_of(task)
        return self.chronicle.asks[line.intent].plane if line.intent else None

    def _entries(self, asks: list[tuple[int, Ask]]) -> Iterator[tuple[str, File]]:
        chronicle, tasks = self.chronicle, self.chronicle.tasks
        listed, cited = {kind: list[Entry]() for kind in FOLDERS}, defaultdict[int, list[Paper]](list)
        for paper in sorted(chronicle.papers.values(), key=lambda paper: paper.at):
            ask = chronicle.asks.get(seq := chronicle.origins.get(paper.intent or "", 0))
            intent = (ask.intent.id, ask.path, ask.plane) if ask and ask.intent else None
            entry = self._once(
                paper.id, entries.paper_entry, paper, chronicle.team, tasks.get(paper.task or ""), intent
            )
            cited[seq].append(paper)
            listed[paper.kind].append(entry)
            yield paper.path, entry.file
        for seq, ask in asks:
            citing = [tasks[id] for id in (ask.intent.tasks if ask.intent else ()) if id in tasks]
            listed["intent"].append(entry := self._once(seq, entries.intent_entry, ask, citing, cited.get(seq, [])))
            yield ask.path, entry.file
        for kind, every in listed.items():
            rows = table(entries.INTENT_HEADS if kind == "intent" else entries.PAPER_HEADS, [one.row for one in every])
            yield f"{FOLDERS[kind]}/INDEX.md", File.of(_titled(f"{kind.title()}s, oldest first", rows))
        yield "intent/intents.json", File.of(f"{json_list(one.json for one in listed['intent'])}\n")

    def _log(self, lines: list[tuple[str, str]]) -> str:
        days = [
            f"## {day}\n\n" + "\n".join(f"- {text}" for _, text in group)
            for day, group in groupby(lines, lambda line: line[0])
        ]
        return _titled(f"Log of team {self.chronicle.team}", "A line for each change, oldest first, in UTC.", *days)

    def _digest(self, overview: Overview, asks: list[Ask], lines: list[tuple[str, str]]) -> str:
        tasks = self.chronicle.tasks
        open_tasks = [task for task in tasks.values() if task.status not in ("completed", "dissolved")]
        missed = [(ask, ask.intent) for ask in reversed(asks) if ask.intent and ask.intent.missed]
        agents = [
            row(
                *[inline(cell or "") for cell in (one.name, one.role, one.parent, one.note or one.state, one.model)],
                task_name(tasks[one.task]) if one.task in tasks else one.task,
            )
            for one in overview.agents
        ]
        return _titled(
            f"Digest of team {overview.team}",
            f"The team is {overview.state}. Open tasks: {len(open_tasks):,} of {len(tasks):,}. "
            f"Missed intents: {len(missed):,} of {len(asks):,}. Cost so far: {dollars(overview.usd)}.",
            "## Agents",
            table(("Name", "Role", "Parent", "State", "Model", "Task"), agents),
            "## Waiting for approval" * bool(overview.approvals),
            "\n".join(f"- {id}: {inline(what)}" for id, what in overview.approvals.items()),
            "## Open tasks",
            table(
                ("Task", "Status", "Assignee", "Title"),
                [row(task_name(t), t.status, t.assignee, inline(t.title)) for t in open_tasks[:MOST_LISTED]],
            ),
            _and_more(len(open_tasks), "[state.json](state.json)"),
            "## Missed intents, newest first",
            table(
                ("Said (UTC)", "Plane", "No task is for"),
                [
                    row(
                        f"[{minute(one.at)}]({ask.path})",
                        inline(ask.plane or ""),
                        inline(first_line(" ... ".join(one.uncovered) or one.text)),
                    )
                    for ask, one in missed[:MOST_LISTED]
                ],
            ),
            _and_more(len(missed), "[the index](intent/INDEX.md)"),
            "## Latest changes, newest first",
            "\n".join(f"- {day} {text}" for day, text in reversed(lines[-MOST_LISTED:])),
            _and_more(len(lines), "[LOG.md](LOG.md)"),
        )

    def _state(self, overview: Overview) -> str:
        counts = Counter(ask.intent.status for ask in self.chronicle.asks.values() if ask.intent)
        facts = VISIBILITY | msgspec.structs.asdict(overview) | {"intents": dict(sorted(counts.items()))}
        values = {
            name: json_list(map(json_line, value)) if isinstance(value, list) else json_line(value)
            for name, value in facts.items()
        }
        values["tasks"] = json_list(self._once(id, json_line, task) for id, task in self.chronicle.tasks.items())
        return "{\n" + ",\n".join(f'"{name}": {value}' for name, value in values.items()) + "\n}\n"
