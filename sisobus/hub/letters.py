"""Moving a link's mail into and out of the teams' logs. Both ends of a link do it alike, whichever of them calls."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from sisobus.domain import limits
from sisobus.domain.command import THE_HUB, Caller
from sisobus.domain.errors import Damaged, Refused, SisobusError
from sisobus.domain.ids import id_of, seq_of
from sisobus.domain.links.letters import letter_from, waiting
from sisobus.domain.links.protocol import LETTERS, Letter, Receipt, ReturnLetters, SettleLetters, StoreLetter
from sisobus.domain.links.state import Link
from sisobus.domain.messages.events import Mail
from sisobus.domain.messages.queries import first_of, unread
from sisobus.domain.names import first_line, suggest
from sisobus.domain.restores.holds import is_on_hold
from sisobus.hub.bus import Bus
from sisobus.hub.writer import Writer

BATCH_BYTES = limits.MIB // 4
"""More would take long to cross a poor line. A larger message goes by itself."""
RUN_LETTERS = 25
"""To one append. More would drain a backlog sooner, and keep the team's own sends waiting."""


def caller_for(link: str) -> Caller:
    """Whose keys the letters' ids are. No token has this name."""
    return Caller(f"link:{link}", "link")


def teams_of(bus: Bus, link: Link) -> list[str]:
    return [team for team in bus.teams() if link.reaches(team)]


def backlog(bus: Bus, link: Link, even_if_held: bool = False) -> list[tuple[Writer, str, Mapping[int, Mail]]]:
    """The mail for each of the peer's roots from each root here. The newest may not be durable yet."""
    writers = [writer for team in teams_of(bus, link) if (writer := bus.writer(team)).problem is None]
    writers = [writer for writer in writers if even_if_held or not is_on_hold(writer.projection.state)]
    return [(one, to, mail) for one in writers for via, to, mail in waiting(one.projection.state) if via == link.name]


async def outgoing(bus: Bus, link: Link) -> list[Letter]:
    letters: list[Letter] = []
    size, queues = 0, backlog(bus, link)
    random.shuffle(queues)  # Or one that is long, or that the peer cannot take now, would hold up the others.
    for writer, address, _ in queues:
        if size >= BATCH_BYTES or len(letters) == LETTERS:
            break
        with suppress(SisobusError):  # A team that cannot be read keeps its mail.
            mail = unread(await writer.settled(), address)
            chosen = first_of(mail.values(), LETTERS - len(letters), BATCH_BYTES - size)
            letters += await _read(writer, chosen)
            size += sum(one.size for one in chosen)
    return letters


async def _read(writer: Writer, chosen: list[Mail]) -> list[Letter]:
    records = await writer.reader.get([mail.seq for mail in chosen])
    letters = []
    for mail, (stored, body) in zip(chosen, records, strict=True):
        if id_of(stored) != id_of(mail):
            break  # The log was reloaded meanwhile, with another history.
        answered = (await writer.reader.get(mail.refers_to()))[0][0] if mail.reply_to else None
        letters.append(letter_from(writer.team, mail, body, answered))
    return letters


async def store(bus: Bus, link: Link, letters: list[Letter]) -> list[Receipt]:
    """In order for each team. If a team cannot take one now, those behind it get no receipt either."""
    runs: defaultdict[str, list[list[Letter]]] = defaultdict(list)
    for letter in letters:
        own = runs[letter.to_team]
        # A run shares one append. A reply must read the log first, and would be overtaken.
        if not own or letter.reply_to or own[-1][-1].reply_to or len(own[-1]) == RUN_LETTERS:
            own.append([])
        own[-1].append(letter)
    receipts: list[Receipt] = []
    for own in runs.values():
        for run in own:
            done = await asyncio.gather(*[_store(bus, link, letter) for letter in run])
            receipts += filter(None, done)
            if None in done:
                break
    return receipts


async def _store(bus: Bus, link: Link, letter: Letter) -> Receipt | None:
    about, teams = (letter.id, letter.from_team, letter.to_team), teams_of(bus, link)
    if letter.to_team not in teams:
        return Receipt(*about, refusal=f"The link reaches no team {letter.to_team}.{suggest(letter.to_team, teams)}")
    writer, caller = bus.writer(letter.to_team), caller_for(link.name)
    command = StoreLetter(link.name, letter, key=letter.id)
    try:
        if is_on_hold(await writer.settled()):
            return None  # The peer keeps it. This may be a trial of a backup, beside the real installation.
        if letter.reply_to:
            command.answers = writer.first_use(caller.name, letter.reply_to) or seq_of(letter.reply_to)
        outcome = await bus.write(writer, command, caller)
    except SisobusError as error:
        final = isinstance(error, Refused) and not isinstance(error, Damaged) and error is not bus.shared.unsafe
        return Receipt(*about, refusal=first_line(error.message, 300)) if final else None
    return Receipt(*about, stored=id_of(outcome.events[0]))


async def settle(bus: Bus, link: Link, receipts: list[Receipt]) -> None:
    by_team: defaultdict[str, list[Receipt]] = defaultdict(list)
    for receipt in receipts:
        by_team[receipt.from_team].append(receipt)
    for team in by_team.keys() & teams_of(bus, link):
        await bus.write(bus.writer(team), SettleLetters(link.name, by_team[team]), THE_HUB)


async def return_stranded(bus: Bus) -> int:
    """Bounce the mail that no link will carry any more, and count it."""
    count = 0
    for writer in map(bus.writer, list(bus.teams())):
        with suppress(SisobusError):  # It is looked at again when it has loaded.
            for name, address, mail in list(waiting(await writer.settled())):
                link = (await bus.system.settled()).links.named.get(name)
                if link is None or not link.reaches(writer.team):
                    size, reason = len(mail), f"the link {name} was removed before the peer had confirmed it"
                    await bus.write(writer, ReturnLetters(address, reason), THE_HUB)
                    count += size
    return count
