"""What tmux and herdr have in common: a space for each team, and in it a tab with one pane for each agent."""

from datetime import datetime
from typing import Literal, Protocol

from msgspec import Struct

from sisobus.domain.agents.state import Pane

Key = Literal["Up", "Down", "Enter"]


class PaneError(Exception):
    """The host did not answer, or failed. What was asked may or may not have happened."""


class HostRefused(PaneError):
    """The host said no. Nothing was done, and asking again will not help."""


class LivePane(Struct, frozen=True):
    """A pane as its host shows it now. Hosts reuse ids, so a pane is ours only if our process is in it."""

    id: str
    tab: str
    pid: int
    """Its first process. Everything that runs in the pane descends from it."""
    tty: str
    dead: bool = False
    """The program that it was opened with has ended. Its last screen can still be read."""
    exit_status: str = ""
    watched: bool = False
    """A person is attached, and has this pane in front of them."""
    being_scrolled: bool = False
    last_submitted: int | None = None
    """The attempt that last submitted here, 0 for none, or None if the host cannot tell."""
    exit_signal: str = ""
    """Its number or its name, if one ended the program and the host gives no status for that."""


class PaneHost(Protocol):
    def open(self, space: str, name: str, tag: str, command: list[str]) -> LivePane:
        """Run `command` in a new tab, in the terminal's foreground process group, which `pid` leads.

        The space is made if it is missing. Nobody's focus moves.
        """

    def tagged(self, prefix: str) -> dict[str, LivePane]:
        """The panes that `open` made with a tag that starts so, by tag, even if its caller died midway."""

    def get(self, id: str) -> LivePane | None:
        """None if there is no such pane, or no server."""

    def has_run_since(self, pane: Pane, opened: datetime) -> bool:
        """Whether the server that opened this pane, in this boot, is the one that answers now."""

    def release(self) -> None:
        """Let a server that was started only for our panes end, if none is left."""

    def screen(self, pane: LivePane, styled: bool = False) -> str:
        """The visible rows. If `styled`, with the escape sequences for colour and dimness."""

    def press(self, pane: LivePane, key: Key) -> None: ...

    def paste(self, pane: LivePane, keystrokes: bytes) -> None:
        """As a bracketed paste if the program asked for those, with line feeds as they are, and no Enter."""

    def submit(self, pane: LivePane, keystrokes: bytes, attempt: int) -> None:
        """Paste and press Enter, in one step where the host can."""

    def kill(self, pane: LivePane) -> None:
        """Close the pane, and its tab and space if it was their last. One that has gone is no error."""

    def reveal(self, pane: LivePane) -> list[str]:
        """Make this the pane that a person sees, and return the command that attaches a terminal to it."""
