"""Keeping up the links to other installations. An absent peer is no failure: it costs no attempt and no event."""

import asyncio

from sisobus.domain.links.commands import LinkStatus
from sisobus.domain.links.letters import waiting
from sisobus.domain.links.state import Link
from sisobus.domain.messages.addressing import link_of
from sisobus.domain.messages.queries import unread
from sisobus.domain.names import SYSTEM
from sisobus.domain.state import State
from sisobus.hub import letters
from sisobus.hub.bus import Bus
from sisobus.hub.calling import Calls
from sisobus.linking.access import folder_of
from sisobus.linking.contact import Contact


class Links:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._contacts: dict[str, Contact] = {}
        self._known: dict[str, Link] = {}
        self._calling: dict[str, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[object]] = set()

    def changed(self, state: State, names: set[str] | None) -> None:
        if state.team == SYSTEM:
            self._follow(state.links.named)
            return
        if names is None:
            touched = {link for link, _, _ in waiting(state)}
        else:
            touched = {link_of(name) for name in names if "@" in name and unread(state, name)}
        for name in touched:
            link = self._known.get(name)
            if link and link.reaches(state.team):
                self._bus.waiting.touch(SYSTEM, [f"@{name}"])
            else:
                self._own(asyncio.create_task(letters.return_stranded(self._bus)))

    def _follow(self, links: dict[str, Link]) -> None:
        """A link that was added again is another object, and so starts afresh."""
        for name in [name for name, link in self._known.items() if links.get(name) is not link]:
            del self._known[name]
            self._contacts.pop(name, None)
            if calls := self._calling.pop(name, None):
                calls.cancel()
            self._bus.waiting.touch(SYSTEM, [f"@{name}"])
        for name in links.keys() - self._known.keys():
            link = self._known[name] = links[name]
            if link.address:
                self._calling[name] = asyncio.create_task(Calls(self._bus, link, self.contact(name)).keep_up())
                self._own(self._calling[name])

    def _own(self, task: asyncio.Task[object]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def contact(self, name: str) -> Contact:
        if name not in self._contacts:
            self._contacts[name] = Contact(folder_of(self._bus.home, name))
        return self._contacts[name]

    def status(self, link: Link) -> LinkStatus:
        contact = self.contact(link.name)
        queues = [mail for _, _, mail in letters.backlog(self._bus, link, even_if_held=True)]
        return LinkStatus(
            name=link.name,
            address=link.address,
            state=contact.state(calls=link.address is not None),
            backlog=sum(map(len, queues)),
            oldest=min((next(iter(mail.values())).at for mail in queues), default=None),
            last_contact=contact.last,
            teams=contact.teams or list(link.digests),
            only=link.only,
            trouble=contact.trouble,
        )

    async def stop(self) -> None:
        for task in list(self._tasks):
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
