"""Background terminals: a session each, on a tmux server apart from the agents' and the user's."""

import hashlib
import os
import re
import shlex
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from sisobus.domain.errands.commands import OpenTerminal, PruneTerminals, UseTerminal
from sisobus.domain.errors import Refused
from sisobus.domain.names import quoted, suggest
from sisobus.domain.terminals.commands import Captured, Terminal
from sisobus_workers.orders import Orders, launcher_command
from sisobus_workers.panes import logger, processes, terminal
from sisobus_workers.panes.tmux import Tmux, literal
from sisobus_workers.site import Site

TERM_SECONDS = 1

# tmux stops reading a pane when its first process ends, though the kernel may still hold the last of the output.
_LINGER = ("/bin/sh", "-c", 'trap : INT QUIT; "$@"; status=$?; /bin/sleep 0.3; exit $status', "sh")

_FIELDS = (
    "session_name",
    "window_name",
    "pane_id",
    "pane_pid",
    "pane_dead",
    "pane_dead_status",
    "window_activity",
    "session_attached",
    "@tag",
    "@opened_by",
    "@sent",
)


class _Found(Struct):
    team: str
    shown: Terminal
    pane: str
    pid: int
    attached: bool
    tag: str
    opened_by: str
    sent: list[str]
    """Hashes of the newest sends' keys, so that a repeat types nothing."""


def _hash(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:12]


class Terminals:
    def __init__(self, site: Site) -> None:
        self._site, self._tmux = site, Tmux(site.setup.tmux, site.home.terminals_socket)

    def _log(self, team: str, name: str) -> str:
        return self._site.home.file("terminals", team, f"{name}.log")

    def _all(self, team: str | None, owner: str | None = None) -> list[_Found]:
        found = []
        for row in self._tmux.listing("list-sessions", "-F", "|".join(f"#{{{field}}}" for field in _FIELDS)):
            session, who, pane, pid, dead, status, activity, attached, tag, opened_by, sent = row.rsplit("|", 10)
            of, _, name = session.partition("/")
            if tag and team in (None, of) and owner in (None, who):
                active_at = datetime.fromtimestamp(int(activity), UTC)
                shown = Terminal(
                    name, who, dead != "1", int(status) if status else None, active_at, self._log(of, name)
                )
                found.append(_Found(of, shown, pane, int(pid), attached != "0", tag, opened_by, sent.split()))
        return found

    def show(self, team: str) -> list[Terminal]:
        return [found.shown for found in self._all(team)]

    def open(self, errand: OpenTerminal) -> Terminal:
        team, name, key = errand.team, errand.name, _hash(errand.key)
        for found in self._all(team):
            if found.shown.name == name:
                if found.opened_by == key:
                    return found.shown
                raise Refused(
                    "terminal_exists", f"There is already a terminal {name}. Choose another name, or kill it."
                )
        # An agent's terminal extends its life's tag, so closing the agent ends it too.
        tag = f"{self._site.tag(team, errand.owner, errand.life or '0')}-{key}"
        orders, path = Orders(self._site, team, errand.launch), Path(self._site.home.run, "launch", tag)
        orders.check_program(errand.launch.args[0])
        orders.env["SISOBUS_LIFE"] = tag
        if errand.token is not None:
            orders.belong_to(errand.owner, tag, self._site.scratch(tag.rpartition("-")[0], errand.launch.user))
            orders.env["SISOBUS_TOKEN"] = errand.token
        log, target = self._log(team, name), f"={team}/{name}:"
        os.makedirs(os.path.dirname(log), mode=0o700, exist_ok=True)
        pipe = shlex.join([sys.executable, "-I", "-S", logger.__file__, log]).replace("#", "##").replace("%", "%%")
        self._tmux.new_session(
            *("-d", "-s", f"{team}/{name}", "-n", errand.owner, "--", *literal(launcher_command(path))),
            *(";", "set-option", "-t", target, "@tag", tag, ";", "set-option", "-t", target, "@opened_by", key),
            *(
                ";",
                "set-option",
                "-w",
                "-t",
                target,
                "allow-rename",
                "off",
                ";",
                "pipe-pane",
                "-t",
                target,
                f"exec {pipe}",
            ),
        )
        orders.write(path, [*_LINGER, *errand.launch.args])  # Only now, so that the log misses nothing.
        deadline = time.monotonic() + 2
        while path.exists() and time.monotonic() < deadline:
            time.sleep(0.005)
        return self._named(team, name, None).shown

    def _named(self, team: str, name: str, owner: str | None) -> _Found:
        terminals = {found.shown.name: found for found in self._all(team, owner)}
        if name not in terminals:
            raise Refused(
                "unknown_terminal",
                f"You have no terminal {quoted(name)}.{suggest(name, terminals)} `sisobus term list` shows them.",
            )
        return terminals[name]

    def use(self, errand: UseTerminal) -> Captured:
        found = self._named(errand.team, errand.name, errand.owner)
        if errand.action == "capture":
            rows = self._tmux.run("capture-pane", "-p", "-J", "-S", f"-{errand.lines}", "-t", found.pane).split("\n")
            text = "\n".join(row.rstrip() for row in rows).strip("\n")
            return Captured(errand.name, "\n".join(text.split("\n")[-errand.lines :]))
        if errand.action == "kill":
            self._kill([found])
        elif (key := _hash(errand.key)) not in found.sent:
            self._send(found, errand, key)
        return Captured(errand.name, "")

    def _send(self, found: _Found, errand: UseTerminal, key: str) -> None:
        pane = self._tmux.get(found.pane)
        if pane is None or pane.dead:
            raise Refused("terminal_ended", f"The program in {errand.name} has ended. Kill it, and make a new one.")
        steps: list[str] = []  # They run as one, so that a worker which dies leaves all of them done or none.
        if text := re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "", errand.text):
            self._tmux.run("load-buffer", "-b", key, "-", stdin=terminal.keystrokes(text, pane.tty))
            steps += ("paste-buffer", "-dpr", "-b", key, "-t", pane.id, ";")
        if errand.press:
            steps += ("send-keys", "-t", pane.id, errand.press, ";")
        self._tmux.run(*steps, "set-option", "-t", pane.id, "@sent", " ".join([*found.sent[-50:], key]))

    def _kill(self, doomed: list[_Found]) -> None:
        families = [processes.family(found.pid) if found.shown.running else {} for found in doomed]
        for found in doomed:
            self._tmux.rows("kill-session", "-t", found.pane)  # That sends HUP: a shell at its prompt ignores TERM.
        running = [processes.among(family, found.tag) for found, family in zip(doomed, families, strict=True)]
        processes.terminate(set().union(*running), TERM_SECONDS)
        for found, family in zip(doomed, families, strict=True):
            processes.kill(family, found.tag)
            for path in (found.shown.log, f"{found.shown.log}.1"):
                Path(path).unlink(missing_ok=True)

    def kill_all(self, team: str, owner: str) -> None:
        self._kill(self._all(team, owner))

    def prune(self, errand: PruneTerminals) -> list[Terminal]:
        idle = [
            found
            for found in self._all(errand.team, errand.owner)
            if not found.attached and time.time() - found.shown.active_at.timestamp() >= errand.idle_seconds
        ]
        self._kill(idle)
        return [found.shown for found in idle]
