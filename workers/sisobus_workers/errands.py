"""What a worker does for someone who is waiting at the hub."""

import os
from contextlib import suppress
from importlib import import_module

import psutil

from sisobus.config.files import try_lock
from sisobus.domain.agents.commands import Occupant
from sisobus.domain.agents.state import Agent, Harness, Launch, Pane, Place
from sisobus.domain.errands import commands as errands
from sisobus.domain.errors import NotNow, Refused
from sisobus_workers.harnesses import HARNESSES
from sisobus_workers.panes import processes, shells
from sisobus_workers.panes.host import LivePane
from sisobus_workers.seat import Seat, find_seat
from sisobus_workers.site import Site
from sisobus_workers.terminals import Terminals

_KNOWN: tuple[Harness, ...] = ("claude", "codex", "pi")


def run(site: Site, errand: errands.AnyErrand) -> object:
    match errand:
        case errands.ReadScreen():
            return _seat(site, errand.team, errand.agent).screen().rstrip()
        case errands.Reveal():
            seat = _seat(site, errand.team, errand.agent)
            return seat.host.reveal(seat.pane)
        case errands.Inspect():
            panes = [(place, site.host(place).get(errand.pane)) for place in errand.places]
            return [_occupant(site, place, pane, errand.harness) for place, pane in panes if pane and not pane.dead]
        case errands.OpenTerminal():
            return Terminals(site).open(errand)
        case errands.ListTerminals():
            return Terminals(site).show(errand.team)
        case errands.UseTerminal():
            return Terminals(site).use(errand)
        case errands.PruneTerminals():
            return Terminals(site).prune(errand)
        case errands.Reflect():
            return _reflect(site, errand)
        case errands.ReadItem():
            return import_module("sisobus_workers.mirrors.plane").read_item(site, errand.team, errand.key)


def _reflect(site: Site, errand: errands.Reflect) -> object:
    """The lock is for a worker that has outlived its hub. Each kind has a worker, which imports only that one."""
    os.makedirs(locks := site.home.file("locks", errand.team), mode=0o700, exist_ok=True)
    with try_lock(f"{locks}/+{errand.kind}") as held:
        if not held:
            raise NotNow("worker_lost", f"Another worker is still at the {errand.kind}. Try again.")
        try:
            return import_module(f"sisobus_workers.mirrors.{errand.kind}").reflect(site, errand.team, errand.asked)
        except OSError as error:
            raise Refused("os_error", f"{error}. Check the path, its permissions and the disk.") from error


def _seat(site: Site, team: str, agent: Agent) -> Seat:
    if seat := find_seat(site, team, agent, promptly=False):
        return seat
    raise Refused("no_pane", f"The pane of {agent.name} is no longer there. `sisobus spawn` starts it anew.")


def _occupant(site: Site, place: Place, pane: LivePane, asked: Harness | None) -> Occupant:
    """The life is whatever has the pane's terminal now. When that ends, the shell under it gets no mail."""
    tree = processes.tree(shells.foreground(pane.pid))
    with suppress(psutil.Error, IndexError):
        first, env = tree[0], tree[0].environ()
        if shells.has_the_terminal(tree) and (born := processes.born(first.pid)):
            names = {os.path.basename(word) for process in tree[:2] for word in processes.words(process)[:2]}
            harness = asked or next((name for name in _KNOWN if name in names), "command")
            home, path = env.get("HOME", "/"), env.get("PATH", os.defpath)
            launch = Launch(harness, first.cwd(), home, path, 0o077, place=place, adopted=True, host=site.setup.host)
            conversation = HARNESSES[harness].see(Seat(site.host(place), pane, first.pid)).conversation
            return Occupant(launch, Pane(pane.id, pane.tab, first.pid, first.ppid(), born, pane.pid), conversation)
    raise Refused("no_agent", f"Pane {pane.id} is at a shell, which would run mail as commands. Start the agent first.")
