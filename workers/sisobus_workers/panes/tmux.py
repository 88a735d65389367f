"""The installation's own tmux server: a session for each team, a window for each agent."""

import os
import pwd
import re
import subprocess
from pathlib import Path

from msgspec import Struct

CALL_SECONDS = 5

_CONFIG = str(Path(__file__).with_name("tmux.conf"))
_FIELDS = (
    "pane_id",
    "pane_pid",
    "pid",
    "pane_tty",
    "pane_dead",
    "pane_dead_status",
    "?pane_in_mode,#{window_active_clients},0",
    "@sisobus_submitted",
    "pane_start_command",
)
_FORMAT = "|".join(f"#{{{field}}}" for field in _FIELDS)
_NO_SERVER = re.compile("no server running|No such file or directory|server exited|no current target")


class PaneError(Exception):
    pass


class LivePane(Struct, frozen=True):
    id: str
    pid: int
    server_pid: int
    tty: str
    dead: bool
    exit_status: str
    being_scrolled: bool
    last_submitted: int
    """The attempt that last typed here."""
    tag: str


def _parse(line: str) -> LivePane:
    id, pid, server, tty, dead, status, scrolling, submitted, command = line.split("|", len(_FIELDS) - 1)
    # The tag ends the pane's start command: it is there from the pane's first instant, and cannot change.
    tag = re.search(r"sisobus\.[0-9a-f]+\.[\w-]+\.[\w-]+\.\d+(?=\W*$)", command)
    return LivePane(
        id,
        int(pid),
        int(server),
        tty,
        dead == "1",
        status,
        scrolling != "0",
        int(submitted or 0),
        tag[0] if tag else "",
    )


class Tmux:
    def __init__(self, program: str, socket: str) -> None:
        self._command = [program, "-u", "-f", _CONFIG, "-S", socket]

    def _run(self, *words: str, stdin: bytes = b"") -> str:
        user = pwd.getpwuid(os.getuid())
        # The server keeps the environment of its first client, and the hub's may hold someone's secrets.
        env = {"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name, "SHELL": user.pw_shell}
        env |= {name: os.environ[name] for name in ("HOME", "PATH") if name in os.environ}
        try:
            done = subprocess.run(
                [*self._command, *words], input=stdin, capture_output=True, env=env, timeout=CALL_SECONDS
            )
        except subprocess.TimeoutExpired as error:
            raise PaneError(f"tmux did not answer within {CALL_SECONDS} s.") from error
        if done.returncode:
            raise PaneError(f"tmux {words[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout.decode(errors="replace")

    def panes(self) -> list[LivePane]:
        try:
            return [_parse(line) for line in self._run("list-panes", "-a", "-F", _FORMAT).splitlines()]
        except PaneError as error:
            if _NO_SERVER.search(str(error)):
                return []
            raise

    def find(self, tag: str) -> LivePane | None:
        """By tag, never by id: tmux hands out the same ids again after it restarts."""
        return next((pane for pane in self.panes() if pane.tag == tag), None)

    def open(self, team: str, name: str, command: list[str]) -> LivePane:
        window = ("-d", "-P", "-F", _FORMAT, "-n", name, "--", *command)
        try:
            self._run("has-session", "-t", f"={team}")
        except PaneError:
            return _parse(self._run("new-session", "-s", team, *window).strip())
        return _parse(self._run("new-window", "-t", f"={team}:", *window).strip())

    def screen(self, pane: LivePane) -> str:
        screen = self._run("capture-pane", "-p", "-J", "-S", "-10", "-t", pane.id)
        return re.sub(r"\n\s*\n", "\n", screen)

    def press(self, pane: LivePane, key: str) -> None:
        self._run("send-keys", "-t", pane.id, key)

    def submit(self, pane: LivePane, keystrokes: bytes, attempt: int) -> None:
        """Paste, press Enter and note the attempt on the pane, as one step inside the tmux server.

        So a worker that dies leaves all three or none, and the next can tell which. The step runs only if
        the pane is as we last saw it, which also stops the tmux client of a dead worker from typing late.
        """
        buffer, target = f"sisobus-{pane.pid}-{attempt}", f"-t {pane.id}"
        self._run("load-buffer", "-b", buffer, "-", stdin=keystrokes)
        seen = f"{pane.pid} 0 {pane.last_submitted or ''}"
        unchanged = "#{==:#{pane_pid} #{pane_dead} #{@sisobus_submitted}," + seen + "}"
        steps = (
            f"copy-mode -q {target}",  # Copy mode would swallow the Enter.
            f"paste-buffer -dpr -b {buffer} {target}",
            f"send-keys {target} Enter",
            f"set-option -p {target} @sisobus_submitted {attempt}",
            "display-message -p submitted",
        )
        printed = self._run("if-shell", "-F", "-t", pane.id, unchanged, " ; ".join(steps), f"delete-buffer -b {buffer}")
        if printed.strip() != "submitted":
            raise PaneError("The pane changed just before the paste.")

    def kill(self, pane: LivePane) -> None:
        self._run("kill-pane", "-t", pane.id)
