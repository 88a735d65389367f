"""Finding the copies of a secret: in the logs, in the data folder, and where sisobus cannot reach."""

from collections.abc import Iterator
from contextlib import aclosing
from functools import partial
from pathlib import Path

from msgspec import Struct

from sisobus.config.home import Home
from sisobus.domain.archive import cuts
from sisobus.domain.archive.cuts import Wanted
from sisobus.domain.archive.state import Cut
from sisobus.domain.errors import Damaged
from sisobus.domain.event import Event
from sisobus.domain.names import BUS, OPERATOR, WORKER, some
from sisobus.domain.state import State
from sisobus.hub.writer import Writer
from sisobus.store import sweeping
from sisobus.store.codec import Fields
from sisobus.store.projection import INDEX
from sisobus.store.search.keeper import FILE as SEARCH
from sisobus.store.shelf import off_the_loop

_OVERWRITTEN = ("redis", "terminals", "locks", "hub.log")
"""How the names begin, in the data folder, of what nobody needs word for word."""
_NOT_SEARCHED = ("tools", "run", "redis/appendonlydir")
MOST_NAMED = 50


class Origin(Struct, frozen=True):
    team: str
    event: Event
    body: bytes
    whole: bool


class Found(Struct):
    """In one log."""

    upto: int = 0
    cuts: list[Cut] = []
    fixed: dict[int, set[str]] = {}
    hinted: list[int] = []
    readers: dict[str, None] = {}
    damage: str = ""

    def notes(self, team: str) -> Iterator[str]:
        for seq, names in list(self.fixed.items())[:MOST_NAMED]:
            yield f"Event {seq} of team {team} keeps it in {', '.join(sorted(names))}, which the state depends on."
        if self.hinted:
            yield (
                f"Part of the text stands in these events of team {team}: {some(map(str, self.hinted), MOST_NAMED)}. "
                "If that part is the secret, erase one of them with --text."
            )
        if self.readers:
            yield f"The transcripts, panes and memory of these agents of team {team}: {some(self.readers, MOST_NAMED)}."
        if self.damage:
            yield f"The log of team {team} is left as it is. {self.damage}"


def _suspects(page: list[Fields], needles: tuple[bytes, ...]) -> list[int]:
    every = b"\0".join([part for event, body, _ in page for part in (event, body)])
    there = [needle for needle in needles if needle in every]
    return [
        at
        for at, (event, body, _) in enumerate(page if there else ())
        if any(one in event or one in body for one in there)
    ]


async def in_log(writer: Writer, wanted: Wanted, origin: Origin, after: int = 0) -> Found:
    found, needles = Found(after), wanted.sure + wanted.hints
    if origin.whole and origin.body:
        needles += (origin.body,)
    try:
        async with aclosing(writer.reader.entries(after, await writer.reader.last_seq())) as pages:
            async for page in pages:
                places = await off_the_loop(partial(_suspects, page, needles))
                for event, _ in await writer.reader.get([found.upto + 1 + at for at in places]):
                    _examine(found, writer.team, event, page[event.seq - found.upto - 1], wanted, origin)
                found.upto += len(page)
    except Damaged as error:
        if origin.team == writer.team:
            raise
        found.cuts, found.damage = [], error.message
    return found


def _examine(found: Found, team: str, event: Event, fields: Fields, wanted: Wanted, origin: Origin) -> None:
    text, body, _ = fields
    whole = origin.whole and body == origin.body and (cuts.is_twin(event, origin.event) or body.strip() in wanted.sure)
    cut, fixed = cuts.cut_for(event, text, body, wanted, whole)
    if fixed:
        found.fixed[event.seq] = fixed
    if cut:
        found.cuts.append(cut)
        text, body = cuts.after_cut(cut, text, body)
        names = (event.actor, *event.concerns())
        found.readers |= dict.fromkeys(name for name in names if name not in (OPERATOR, BUS, WORKER))
    if any(hint in text or hint in body for hint in wanted.hints) and not fixed:
        found.hinted.append(event.seq)


def _own_files(home: Home, listed: set[str]) -> Iterator[Path]:
    skipped = {Path(home.file(name)) for name in _NOT_SEARCHED}
    teams = Path(home.file("teams"))

    def passed_over(path: Path) -> bool:
        if path.name.startswith((INDEX, SEARCH)):  # Closing one here would drop SQLite's locks on it.
            return True
        return path in skipped or str(path) in listed or (path.name == "workspaces" and path.parent.parent == teams)

    return sweeping.files_in(Path(home.path), passed_over)


def overwrite_in_files(home: Home, wanted: Wanted) -> None:
    """Torn tails, damaged append-only files that were kept, logs, and what a kill left of a snapshot or a page."""
    for path in _own_files(home, set()):
        top, *rest = path.relative_to(home.path).parts
        if top.startswith(_OVERWRITTEN):
            sweeping.overwrite(path, wanted.sure)
        is_left_over = top in ("derived", "pages") and any(part.startswith((".", "replay-")) for part in rest)
        if is_left_over and sweeping.holds(path, wanted.sure):
            path.unlink(missing_ok=True)


def in_files(home: Home, wanted: Wanted, others: list[str], listed: set[str]) -> list[str]:
    """`listed` are the sealed files that were searched as part of a log."""
    paths = [*_own_files(home, listed)]
    for folder in others:
        paths += sweeping.files_in(Path(folder), lambda path: path.name == ".git" or str(path) in listed)
    holding = [path for path in dict.fromkeys(paths) if sweeping.holds(path, wanted.sure)]
    notes = [f"This file holds it, or cannot be read: {str(path)!r}" for path in holding[:MOST_NAMED]]
    return notes + [f"So do {len(holding) - MOST_NAMED:,} more files."] * (len(holding) > MOST_NAMED)


def beyond_reach(state: State) -> Iterator[str]:
    manifest, team = state.manifest, state.team
    if manifest.companion:
        yield f"The git history of {manifest.companion.folder}, and wherever that was pushed."
    if state.counts.get("plane.connected"):
        yield f"Team {team}'s work items and comments in Plane."
    if state.counts.get("publish.attempted"):
        yield f"What team {team} has published, with its earlier deployments."
    if state.counts.get("workspace.created"):
        yield f"Team {team}'s workspaces, branches and commits."
    if state.counts.get("subscription.taken"):
        yield f"The programs that subscribe to team {team}."
