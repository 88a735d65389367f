"""A tmux server: a session for each team, a window for each agent."""

import os
import pwd
import re
import subprocess
import time
from datetime import datetime
from pathlib import Path

from sisobus.domain.agents.state import Pane
from sisobus_workers.panes import processes
from sisobus_workers.panes.host import HostRefused, Key, LivePane, PaneError

CALL_SECONDS = 3

_CONFIG = str(Path(__file__).with_name("tmux.conf"))
_ENV = "/usr/bin/env"
_FIELDS = (
    "pane_id",
    "window_id",
    "pane_pid",
    "pane_tty",
    "pane_dead",
    "pane_dead_status",
    "pane_dead_signal",
    "window_active_clients",
    "pane_in_mode",
    "@sisobus_submitted",
    "pane_start_command",
)
_FORMAT = "|".join(f"#{{{field}}}" for field in _FIELDS)
_UNREAPED = "#{?#{==:#{pane_dead}#{pane_dead_status}#{pane_dead_signal},1},!,}"
_ABSENT = re.compile("no server running|No such file or directory|server exited|no current target|can't find")


def _parse(line: str) -> tuple[str, LivePane]:
    id, tab, pid, tty, dead, status, sign, clients, mode, submitted, command = line.split("|", len(_FIELDS) - 1)
    # The tag is in the pane's start command: it is there from the pane's first instant, and cannot change.
    tag = re.match(rf'{_ENV} "?SISOBUS_LIFE=([\w.-]+)', command)
    watched = clients != "0"
    pane = LivePane(
        id, tab, int(pid), tty, dead == "1", status, watched, watched and mode != "0", int(submitted or 0), sign
    )
    return tag[1] if tag else "", pane


def literal(words: list[str]) -> list[str]:
    """tmux takes an argument that ends in a semicolon for the end of a command."""
    return [re.sub(r";\Z", r"\\;", word) for word in words]


class Tmux:
    def __init__(self, program: str, socket: str) -> None:
        self._program, self._socket = program, socket

    def run(self, *words: str, stdin: bytes = b"") -> str:
        user = pwd.getpwuid(os.getuid())
        # The server keeps the environment of its first client, and the hub's may hold someone's secrets.
        env = {"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name, "SHELL": user.pw_shell}
        env |= {name: os.environ[name] for name in ("HOME", "PATH") if name in os.environ}
        command = [self._program, "-u", "-f", _CONFIG, "-S", self._socket, *words]
        try:
            done = subprocess.run(command, input=stdin, capture_output=True, env=env, timeout=CALL_SECONDS)
        except FileNotFoundError as error:
            raise HostRefused("tmux was not found. Install it, then run `sisobus down` and `up`.") from error
        except subprocess.TimeoutExpired as error:
            raise PaneError(f"tmux did not answer within {CALL_SECONDS} s.") from error
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()
            raise (PaneError if _ABSENT.search(said) else HostRefused)(f"tmux {words[0]} failed: {said}")
        return done.stdout.decode(errors="replace")

    def new_session(self, *words: str) -> str:
        """A server exits with its last pane, and drops a client that connects just then. The next starts a new one."""
        deadline = time.monotonic() + CALL_SECONDS
        while True:
            try:
                return self.run("new-session", *words)
            except PaneError as error:
                if "server exited" not in str(error) or time.monotonic() > deadline:
                    raise

    def rows(self, *words: str) -> list[str]:
        """What a command prints, or nothing if its target or the server is not there."""
        try:
            return self.run(*words).split("\n")[:-1]
        except PaneError as error:
            if _ABSENT.search(str(error)):
                return []
            raise

    def listing(self, *words: str) -> list[str]:
        """tmux can miss the signal that a pane's program has ended. The end of any other child makes it look."""
        rows = self.rows(*words[:-1], _UNREAPED + words[-1])
        if any(row.startswith("!") for row in rows):
            rows = self.rows("run-shell", "true", ";", *words)
        return rows

    def _panes(self) -> list[tuple[str, LivePane]]:
        rows = self.listing("list-panes", "-a", "-F", _FORMAT)
        return [_parse(row) for row in rows if re.match(r"%\d+\|@\d+\|", row)]  # A start command may span lines.

    def tagged(self, prefix: str) -> dict[str, LivePane]:
        return {tag: pane for tag, pane in self._panes() if tag and tag.startswith(prefix)}

    def get(self, id: str) -> LivePane | None:
        return next((pane for _, pane in self._panes() if pane.id == id), None)

    def has_run_since(self, pane: Pane, opened: datetime) -> bool:
        server = self.rows("display-message", "-p", "#{pid}")
        return server == [str(pane.parent)] and processes.is_older(pane.parent, pane.born)

    def release(self) -> None:
        self.rows("if-shell", "-F", "#{S:x}", "", "set-option -s exit-empty on")

    def open(self, space: str, name: str, tag: str, command: list[str]) -> LivePane:
        window = ("-d", "-P", "-F", _FORMAT, "-n", name, "--", _ENV, f"SISOBUS_LIFE={tag}", *literal(command))
        try:
            # A server that ended with its last pane would make a person's closing of that look like an outage.
            printed = self.new_session("-s", space, *window, ";", "set-option", "-s", "exit-empty", "off")
        except PaneError as error:
            if "duplicate session" not in str(error):
                raise
            if not (rows := self.rows("new-window", "-t", f"={space}:", *window)):
                return self.open(space, name, tag, command)  # The session has ended since, with its last pane.
            printed = rows[0]
        return _parse(printed.partition("\n")[0])[1]

    def screen(self, pane: LivePane, styled: bool = False) -> str:
        return self.run("capture-pane", "-pe" if styled else "-p", "-t", pane.id)

    def press(self, pane: LivePane, key: Key) -> None:
        self.run("copy-mode", "-q", "-t", pane.id, ";", "send-keys", "-t", pane.id, key)

    def paste(self, pane: LivePane, keystrokes: bytes) -> None:
        self._paste_if_unchanged(pane, keystrokes, ())

    def submit(self, pane: LivePane, keystrokes: bytes, attempt: int) -> None:
        """A worker that dies leaves the paste, the Enter and the note all done or none, and the next can tell."""
        then = (f"send-keys -t {pane.id} Enter", f"set-option -p -t {pane.id} @sisobus_submitted {attempt}")
        self._paste_if_unchanged(pane, keystrokes, then)

    def _paste_if_unchanged(self, pane: LivePane, keystrokes: bytes, then: tuple[str, ...]) -> None:
        """One step inside the tmux server. The check also stops the tmux client of a dead worker from typing late."""
        buffer = f"sisobus-{os.urandom(6).hex()}"
        self.run("load-buffer", "-b", buffer, "-", stdin=keystrokes)
        seen = f"{pane.pid} 0 {pane.last_submitted or ''}"
        unchanged = "#{==:#{pane_pid} #{pane_dead} #{@sisobus_submitted}," + seen + "}"
        steps = (
            f"copy-mode -q -t {pane.id}",  # Copy mode would swallow an Enter, and hide the wish for a bracketed paste.
            f"paste-buffer -dpr -b {buffer} -t {pane.id}",
            *then,
            "display-message -p pasted",
        )
        printed = self.run("if-shell", "-F", "-t", pane.id, unchanged, " ; ".join(steps), f"delete-buffer -b {buffer}")
        if printed.strip() != "pasted":
            raise PaneError("The pane changed just before the paste.")

    def kill(self, pane: LivePane) -> None:
        if (now := self.get(pane.id)) and now.pid == pane.pid:
            self.rows("kill-pane", "-t", pane.id)

    def reveal(self, pane: LivePane) -> list[str]:
        self.run("select-window", "-t", pane.id, ";", "select-pane", "-t", pane.id)
        return [self._program, "-S", self._socket, "attach-session", "-t", pane.id]
