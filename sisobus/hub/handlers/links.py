"""Making and ending links, and the side of a link that answers the calls."""

import tempfile
from contextlib import suppress

from sisobus.domain import rules
from sisobus.domain.agents.roster import bad_token
from sisobus.domain.command import Caller
from sisobus.domain.errors import SisobusError
from sisobus.domain.installation.state import Service
from sisobus.domain.links.commands import (
    Accepted,
    AcceptLink,
    AddLink,
    LinkStatus,
    ListLinks,
    RecordLink,
    RemoveLink,
    Unlinked,
)
from sisobus.domain.links.decide import link_named
from sisobus.domain.links.protocol import DIGEST_LINES, TEAMS, Digest, Pull, Pulled, Push, Pushed
from sisobus.domain.links.state import Link
from sisobus.hub import digests, letters
from sisobus.hub.calling import until_mail
from sisobus.hub.handlers.base import Call, handles
from sisobus.linking import access
from sisobus.linking.peer import connect

ANSWER_LINES = 10 * DIGEST_LINES


@handles(AddLink)
async def add(command: AddLink, call: Call) -> LinkStatus:
    home, record = call.bus.home, RecordLink(command.name, command.address, command.only, None, key=command.key)
    rules.handle(record, *await call.read())  # Nobody is called for a link that would be refused.
    access.check(command.address, command.access)
    with tempfile.TemporaryDirectory(dir=home.run) as trial:
        access.keep(trial, command.access)
        async with connect(command.address, trial, proven=False) as peer:
            greeting = await peer.ask(Push())
    record.peer = greeting.installation
    rules.handle(record, *await call.read())  # Nor does it replace the secrets of the one in its way.
    access.check_unshared(home, command.access, call.bus.links().keys() - {command.name})
    access.keep(access.folder_of(home, command.name), command.access)
    await call.write(record)
    await letters.return_stranded(call.bus)
    call.host.links.contact(command.name).made(greeting.teams)
    return call.host.links.status(link_named(command.name, await call.writer.settled()))


@handles(AcceptLink)
async def accept(command: AcceptLink, call: Call) -> Accepted:
    accepted = await call.result_of(command)
    await letters.return_stranded(call.bus)
    return accepted


@handles(RemoveLink)
async def remove(command: RemoveLink, call: Call) -> Unlinked:
    await call.write(command)
    if command.name not in (await call.writer.settled()).links.named:  # A repeat may find a new one.
        access.forget(call.bus.home, command.name)
    return Unlinked(command.name, await letters.return_stranded(call.bus))


@handles(ListLinks)
async def list_links(query: ListLinks, call: Call) -> list[LinkStatus]:
    links = list((await call.writer.settled()).links.named.values())
    team = None if isinstance(call.credential, Caller) else call.credential.team
    return [call.host.links.status(link) for link in links if team is None or link.reaches(team)]


async def _calling(call: Call) -> Link:
    """The link whose token was shown."""
    state, context = await call.read()
    name = context.caller.name.removeprefix("service:")
    if name not in state.links.named or Service(name, "link") not in state.directory.services.values():
        raise bad_token()
    return state.links.named[name]


@handles(Push)
async def push(command: Push, call: Call) -> Pushed:
    bus, link = call.bus, await _calling(call)
    call.host.links.contact(link.name).made()
    receipts = await letters.store(bus, link, command.letters)
    return Pushed(bus.shared.installation, letters.teams_of(bus, link)[:TEAMS], receipts)


@handles(Pull)
async def pull(command: Pull, call: Call) -> Pulled:
    bus, link = call.bus, await _calling(call)
    call.host.links.contact(link.name).made(command.teams)
    await letters.settle(bus, link, command.receipts)
    if command.wait and not letters.backlog(bus, link):
        await until_mail(bus, link.name, command.wait)
        if await _calling(call) is not link:
            return Pulled([], [], [])  # It has a new token, which the next call must show.
    teams, found = letters.teams_of(bus, link)[:TEAMS], list[Digest]()
    for team in teams:
        with suppress(SisobusError):
            if digest := await digests.for_peer(bus.writer(team), command.digests.get(team)):
                found.append(digest)
                if sum(len(one.lines) for one in found) >= ANSWER_LINES:
                    break
    return Pulled(teams, await letters.outgoing(bus, link), found)
