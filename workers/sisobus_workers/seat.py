"""A life in its pane."""

import os
import re
from contextlib import suppress
from functools import cached_property, partial

import psutil

from sisobus.domain.agents.state import Agent
from sisobus_workers.panes import processes, shells
from sisobus_workers.panes.host import LivePane, PaneError, PaneHost
from sisobus_workers.site import Site


class Seat:
    def __init__(
        self, host: PaneHost, pane: LivePane, pid: int | None = None, scratch: str | None = None, started: float = 0
    ) -> None:
        self.host, self.pane = host, pane
        self.pid = pid
        """The life's first process, or None once it has ended."""
        self.scratch = scratch
        """None for an agent that someone else started."""
        self.started = started
        """When its pane was opened, or 0 for such an agent."""

    @cached_property
    def processes(self) -> list[psutil.Process]:
        return processes.tree(self.pid) if self.pid else []

    def screen(self, styled: bool = False) -> str:
        return self.host.screen(self.pane, styled)

    def last_screen(self) -> str:
        return re.sub(r"\n\s*\n", "\n", self.screen()).strip()

    def takes_keys(self) -> bool:
        """Whether what is typed now would go to the life's own program, and nobody is reading back."""
        return not self.pane.being_scrolled and shells.has_the_terminal(self.processes)

    def is_frozen(self) -> bool:
        """Any in the first one's group. tmux continues that one at once, but not the harness under a wrapper."""
        with suppress(psutil.Error, OSError):
            stopped = [process.pid for process in self.processes if process.status() == psutil.STATUS_STOPPED]
            return any(os.getpgid(pid) == os.getpgid(self.processes[0].pid) for pid in stopped)
        return False


def find_seat(site: Site, team: str, agent: Agent, promptly: bool = True) -> Seat | None:
    """None if the pane has gone. A newcomer that got its id is not taken for it."""
    launch = agent.launch
    if launch is None or (recorded := agent.pane) is None:
        return None
    host, tag = site.host(launch.place), site.tag(team, agent.name, agent.life_id)
    ask = partial(host.get, recorded.id)
    pane = site.promptly(launch.place, ask) if promptly else ask()
    if processes.born(recorded.pid) == recorded.born:
        if pane is None or pane.pid != recorded.root:
            pane = host.tagged(tag).get(tag)  # herdr gives a pane a new id when a person moves it.
        if pane is None and processes.born(recorded.pid) == recorded.born and processes.has_a_terminal(recorded.pid):
            raise PaneError(f"The agent is running, but {launch.place.host} does not show its pane {recorded.id}.")
        if pane is None or launch.adopted:
            return Seat(host, pane, recorded.pid) if pane else None
        return Seat(host, pane, recorded.pid, site.scratch(tag, launch.user), agent.since.timestamp())
    pane = host.tagged(tag).get(tag)
    return Seat(host, pane) if pane else None


def how_it_ended(pane: LivePane) -> str:
    return f"signal {pane.exit_signal.lower()}" if pane.exit_signal else f"status {pane.exit_status}"


def why_ended(seat: Seat | None, adopted: bool = False) -> str | None:
    if seat is None:
        return "its program ended, or its pane was closed" if adopted else "its pane was closed"
    if seat.pane.dead or not seat.processes:
        if seat.pane.exit_signal:
            return f"its program ended on {how_it_ended(seat.pane)}"
        status = seat.pane.exit_status
        return f"its program exited with status {status}" if status else "its program ended"
    return "its program exited to a shell" if shells.at_a_shell_prompt(seat.processes) else None
