"""What a herdr pane is to us: whose it is, whether it is dead, and whether a person is watching it."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from sisobus_workers.panes import herdr_replies as replies
from sisobus_workers.panes.herdr_keeper import Keeper
from sisobus_workers.panes.host import LivePane

TAG = re.compile(r"sisobus(\.[\w-]+){4}")
SUBMITTED = "sisobus_submitted"


class Seen(Struct):
    """A pane, with what it takes to tell whose it is."""

    pane: replies.Pane
    workspace: replies.Workspace
    pid: int
    tty: str | None
    keeper: Keeper | None

    @property
    def tag(self) -> str | None:
        if self.keeper:
            return self.keeper.tag
        # A workspace is born with a shell in it, and is labelled with the tag until that shell's pane is.
        labels = (self.pane.label, self.workspace.label if self.workspace.pane_count == 1 else None)
        return next((label for label in labels if label and TAG.fullmatch(label)), None)

    @property
    def dead(self) -> bool:
        return bool(self.keeper.exit_status if self.keeper else self.tag)

    @property
    def scrolled(self) -> bool:
        return bool(self.pane.scroll and self.pane.scroll.offset_from_bottom)

    @property
    def last_submitted(self) -> int | None:
        attempt = self.pane.tokens.get(SUBMITTED, "")
        return int(attempt) if attempt.isdecimal() else None

    def live(self, clients: int | None) -> LivePane:
        in_front = self.workspace.focused and self.workspace.active_tab_id == self.pane.tab_id
        # herdr reports one focus, also with nobody there. A second client may be looking at any pane.
        watched = in_front if clients in (None, 1) else clients != 0
        return LivePane(
            self.pane.pane_id,
            self.pane.tab_id,
            self.pid,
            self.tty or _terminal(self.pid),
            dead=self.dead,
            exit_status=self.keeper.exit_status if self.keeper else "",
            watched=watched,
            being_scrolled=watched and self.scrolled,
            last_submitted=self.last_submitted,
        )


def _terminal(pid: int) -> str:
    """Not by psutil, which lists the terminals once and misses any that is made later."""
    with suppress(OSError):
        if sys.platform == "linux":
            return os.readlink(f"/proc/{pid}/fd/0")
        name = subprocess.run(["ps", "-o", "tty=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
        return f"/dev/{name}" if name else ""
    return ""


def clients_of(socket: str) -> int | None:
    """How many terminals are attached, or None if we cannot tell.

    The API does not say, but Linux lists each accepted connection under the path of the UI's socket.
    """
    path = Path(socket)
    ending = b" " + os.fsencode(path.with_name(f"{path.stem}-client.sock"))
    with suppress(OSError):
        rows = [row for row in Path("/proc/net/unix").read_bytes().split(b"\n") if row.endswith(ending)]
        return len(rows) - 1 if rows else None
    return None
