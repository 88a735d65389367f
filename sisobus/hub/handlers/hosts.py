import asyncio
from contextlib import suppress

from sisobus.domain.errors import SisobusError
from sisobus.domain.hosts.commands import HostView, ListHosts
from sisobus.domain.hosts.placement import in_use, seated_on
from sisobus.hub.handlers.base import Call, Host, chore, handles

NOTE_SECONDS = 1


@handles(ListHosts)
async def list_hosts(query: ListHosts, call: Call) -> list[HostView]:
    hosts, states = call.host.hosts, [writer.projection.state for writer in call.bus.writers.values()]
    views = []
    for name in sorted({hosts.name, *hosts.cards}.union(*map(in_use, states))):
        agents, card = sum(len(seated_on(name, state)) for state in states), hosts.cards.get(name)
        if name == hosts.name:
            views.append(HostView(name, "leading", agents))
        elif card:
            views.append(HostView(name, "standby" if card.may_lead else "worker", agents))
        else:
            views.append(HostView(name, "absent", agents))
    return views


@chore
async def note_hosts(host: Host) -> None:
    while True:
        for team in list(host.bus.teams()):
            if (writer := host.bus.writer(team)).problem is None:
                with suppress(SisobusError):
                    await host.hosts.note(host.bus, writer)
        await asyncio.sleep(NOTE_SECONDS if host.settings.shared else 60)
