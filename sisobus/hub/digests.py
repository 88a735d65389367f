"""Reading digests: a team's own, and those that were pulled over links."""

from sisobus.domain.archive import erased
from sisobus.domain.event import Record, type_of
from sisobus.domain.ids import id_of, seq_of
from sisobus.domain.links.events import digest_mark
from sisobus.domain.links.protocol import DIGEST_LINES, Digest, Line
from sisobus.domain.messages.events import ReportPublished
from sisobus.domain.names import OPERATOR
from sisobus.domain.state import Head
from sisobus.domain.teams.commands import Change
from sisobus.domain.teams.digest import LINES, line_of
from sisobus.hub.writer import Writer

FIRST_LINES = 50
"""What a new link gets of the time before it."""


async def changes(writer: Writer, since: int | None, limit: int) -> list[Record]:
    """The first after the event `since`, or the last."""
    await writer.settled()
    find = writer.projection.index.find
    seqs = [seq for kind in LINES if kind is not ReportPublished for seq in find(type_of(kind), since or 0)]
    if reports := find(type_of(ReportPublished), since or 0):
        # Only Agent Zero's reports belong here, and those go to the operator.
        seqs += set(find(OPERATOR, reports[0] - 1)).intersection(reports)
    seqs.sort()
    return await writer.reader.get(seqs[-limit:] if since is None else seqs[:limit])


async def for_peer(writer: Writer, upto: str | None) -> Digest | None:
    """What is new to a peer that has got as far as this id. After a restore that may be in another history."""
    if upto and await writer.reader.holds(Head(seq_of(upto), upto.partition("-")[2])):
        found = await changes(writer, seq_of(upto), DIGEST_LINES)
    else:
        found = await changes(writer, None, FIRST_LINES)
    lines = [Line(event.seq, event.at, line_of(event, body)) for event, body in found]
    return Digest(writer.team, id_of(found[-1][0]), lines) if found else None


async def pulled(system: Writer, limit: int) -> list[Change]:
    """The last changes of each linked team."""
    found = []
    links = (await system.settled()).links.named.values()
    for link, team in [(one.name, team) for one in links for team in one.digests]:
        seqs, lines = system.projection.index.find(digest_mark(link, team)), dict[Line, None]()
        while seqs and len(lines) < limit:
            [(_, body)] = await system.reader.get([seqs.pop()])
            lines |= dict.fromkeys(reversed(erased.parsed(body, list[Line]) or []))
        found += [Change(f"{team}@{link}", one.seq, one.at, one.text, True) for one in list(lines)[:limit][::-1]]
    return found
