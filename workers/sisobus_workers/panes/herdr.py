"""One herdr session: a workspace for each team, a tab for each agent.

Tabs are made with `layout.apply`, the one method that takes a command, so nothing is ever typed into a shell.
A tag is in two places. The keeper's command line survives a person's renaming the pane. The pane's label survives
a restart of herdr, which puts a shell in the program's place.
"""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

import psutil

from sisobus.client.transport import is_listening
from sisobus.domain.agents.state import Pane
from sisobus_workers.panes import herdr_keeper
from sisobus_workers.panes import herdr_replies as replies
from sisobus_workers.panes.herdr_seen import SUBMITTED, TAG, Seen, clients_of
from sisobus_workers.panes.herdr_socket import CALL_SECONDS, Connection, Done, Gone
from sisobus_workers.panes.host import HostRefused, Key, LivePane, PaneError

PIECE_BYTES = 128 * 1024
"""JSON can make a text six times as long, and herdr drops a request of more than 1 MiB without a word."""


def _pieces(keystrokes: bytes) -> list[str]:
    pieces, start = [], 0
    while start < len(keystrokes):
        end = start + PIECE_BYTES
        for _ in range(3):
            if end < len(keystrokes) and keystrokes[end] & 0xC0 == 0x80:  # In the middle of a character.
                end -= 1
        try:
            pieces.append(keystrokes[start:end].decode())
        except UnicodeDecodeError as error:
            raise PaneError("herdr can type only UTF-8. Send the text in that encoding.") from error
        start = end
    return pieces


@contextmanager
def _one_at_a_time(socket: str) -> Iterator[None]:
    """Among all our processes. The lock is on the socket's folder, which leaves no file among herdr's own."""
    try:
        folder = os.open(os.path.dirname(socket) or ".", os.O_RDONLY)
    except OSError as error:
        raise PaneError(f"Could not open the folder of {socket}: {error.strerror}. Check its owner.") from error
    try:
        deadline = time.monotonic() + 2 * CALL_SECONDS
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise PaneError("Another worker is still making a herdr workspace. Try again.")
            time.sleep(0.01)
        yield
    finally:
        os.close(folder)


class Herdr:
    def __init__(self, socket: str) -> None:
        self._socket = socket
        self._call = Connection(socket).call

    def open(self, space: str, name: str, tag: str, command: list[str]) -> LivePane:
        # Without a folder, herdr would use that of whichever pane the person is in.
        home = os.path.expanduser("~")
        root = {"type": "pane", "label": tag, "cwd": home, "command": herdr_keeper.around(command, tag)}
        tab = {"tab_label": name, "root": root, "focus": False}
        if not (id := self._join_space(space, tag, tab)):
            with _one_at_a_time(self._socket):
                id = self._join_space(space, tag, tab) or self._make_space(space, tag, home, tab)
        self._note(id, "0")
        deadline = time.monotonic() + CALL_SECONDS
        while not (seen := self._look(id)).keeper:  # herdr may answer between its fork and its exec.
            if time.monotonic() > deadline:
                raise PaneError(f"herdr did not start the command in pane {id}. See herdr's server log.")
            time.sleep(0.005)
        return seen.live(clients_of(self._socket))

    def _join_space(self, space: str, tag: str, tab: dict[str, object]) -> str | None:
        """Anyone can use a label, so a workspace is ours only if a pane of this space is in it too."""
        prefix = tag.rsplit(".", 2)[0] + "."
        for seen in self._tagged(prefix, space):
            with suppress(Gone):  # Its last pane was closed just now.
                where = seen.workspace.workspace_id
                return self._call(
                    "layout.apply", replies.LayoutApplied, workspace_id=where, **tab
                ).layout.focused_pane_id
        return None

    def _make_space(self, space: str, tag: str, folder: str, tab: dict[str, object]) -> str:
        """The tag can be found after each step, and the last puts our tab in place of the shell's."""
        shell = self._call("workspace.create", replies.WorkspaceCreated, label=tag, cwd=folder, focus=False).root_pane
        try:
            self._call("pane.rename", Done, pane_id=shell.pane_id, label=tag)
            self._call("workspace.rename", Done, workspace_id=shell.workspace_id, label=space)
            return self._call("layout.apply", replies.LayoutApplied, tab_id=shell.tab_id, **tab).layout.focused_pane_id
        except HostRefused:
            with suppress(PaneError):
                self._call("pane.close", Done, pane_id=shell.pane_id)
            raise

    def tagged(self, prefix: str) -> dict[str, LivePane]:
        try:
            found = list(self._tagged(prefix))
        except Gone:
            return {}
        clients = clients_of(self._socket)
        # Where a tag was opened twice, the pane that still runs is the one to keep.
        return {seen.tag: seen.live(clients) for seen in sorted(found, key=lambda seen: not seen.dead) if seen.tag}

    def _tagged(self, prefix: str, space: str | None = None) -> Iterator[Seen]:
        panes = self._call("pane.list", replies.PaneList).panes
        for workspace in self._call("workspace.list", replies.WorkspaceList).workspaces:
            if space not in (None, workspace.label):
                continue
            for pane in panes:
                anothers = pane.label and TAG.fullmatch(pane.label) and not pane.label.startswith(prefix)
                if pane.workspace_id != workspace.workspace_id or anothers:
                    continue
                try:
                    seen = self._examine(pane, workspace)
                except Gone:
                    continue
                if seen.tag and seen.tag.startswith(prefix):
                    yield seen

    def has_run_since(self, pane: Pane, opened: datetime) -> bool:
        """Each start of the server makes its socket anew."""
        with suppress(OSError):
            return is_listening(self._socket) and os.stat(self._socket).st_mtime <= opened.timestamp()
        return False

    def release(self) -> None:
        """The session is the user's."""

    def get(self, id: str) -> LivePane | None:
        if re.fullmatch(r"[\d-]*", id):  # herdr would take it for a position, and pick whatever pane is there.
            return None
        try:
            return self._look(id).live(clients_of(self._socket))
        except Gone:
            return None

    def _look(self, id: str) -> Seen:
        pane = self._call("pane.get", replies.PaneInfo, pane_id=id).pane
        workspace = self._call("workspace.get", replies.WorkspaceInfo, workspace_id=pane.workspace_id).workspace
        return self._examine(pane, workspace)

    def _examine(self, pane: replies.Pane, workspace: replies.Workspace) -> Seen:
        process = self._call("pane.process_info", replies.ProcessInfo, pane_id=pane.pane_id).process_info
        if process.shell_pid:
            with suppress(psutil.NoSuchProcess):
                return Seen(pane, workspace, process.shell_pid, process.tty, herdr_keeper.read(process.shell_pid))
        raise Gone(f"Pane {pane.pane_id} has no process any more. Start the agent again.")

    def _same(self, pane: LivePane) -> Seen:
        """After a restart of herdr the id names a shell, or a stranger's pane."""
        seen = self._look(pane.id)
        if seen.pid != pane.pid:
            raise Gone(f"Pane {pane.id} holds another process now. Start the agent again.")
        return seen

    def _running(self, pane: LivePane) -> Seen:
        seen = self._same(pane)
        if seen.dead:
            raise PaneError(f"The program in pane {pane.id} has ended. Start the agent again.")
        return seen

    def screen(self, pane: LivePane, styled: bool = False) -> str:
        seen = self._same(pane)
        rows: dict[str, object] = {"source": "visible"}
        if seen.pane.scroll and seen.scrolled:
            # `visible` stays where a person left it. More rows than fit would make herdr scroll the program itself.
            rows = {"source": "recent", "lines": seen.pane.scroll.viewport_rows}
        text = self._call(
            "pane.read", replies.PaneRead, pane_id=pane.id, format="ansi" if styled else "text", **rows
        ).read.text
        return text.replace("\r\n", "\n")

    def press(self, pane: LivePane, key: Key) -> None:
        self._running(pane)
        self._call("pane.send_keys", Done, pane_id=pane.id, keys=[key.lower()])

    def paste(self, pane: LivePane, keystrokes: bytes) -> None:
        """A long text goes as several pastes: only herdr knows whether the program wants the brackets."""
        for piece in _pieces(keystrokes):
            self._running(pane)
            self._call("pane.send_input", Done, pane_id=pane.id, text=piece)

    def submit(self, pane: LivePane, keystrokes: bytes, attempt: int) -> None:
        """herdr cannot type and note the attempt in one step, so in between the note says that nobody knows."""
        *first, last = _pieces(keystrokes) or [""]
        if self._running(pane).last_submitted != pane.last_submitted:
            raise PaneError(f"Something else was submitted in pane {pane.id} just now. Look at it again.")
        self._note(pane.id, "unknown")
        for piece in first:
            self._call("pane.send_input", Done, pane_id=pane.id, text=piece)
            self._running(pane)
        self._call("pane.send_input", Done, pane_id=pane.id, text=last, keys=["enter"])
        with suppress(PaneError):  # The text has gone in, and an error would invite a repeat.
            self._note(pane.id, str(attempt))

    def _note(self, id: str, attempt: str) -> None:
        self._call("pane.report_metadata", Done, pane_id=id, source="sisobus", tokens={SUBMITTED: attempt})

    def kill(self, pane: LivePane) -> None:
        """Never the tab or the workspace: herdr closes those when they are empty, and a person's panes stay."""
        with suppress(Gone):
            self._same(pane)
            self._call("pane.close", Done, pane_id=pane.id)

    def reveal(self, pane: LivePane) -> list[str]:
        self._same(pane)
        self._call("pane.focus", Done, pane_id=pane.id)
        return ["env", f"HERDR_SOCKET_PATH={self._socket}", "herdr"]
