"""A stand-in for Claude Code that can misbehave on request, for faults that the real one cannot be made to have.

It draws the same box, and writes the same session file and transcript. `Lookalike` sets it up and steers it with
files in its HOME: `swallow` (the socket drops mail), `queue` (it is queued and never used),
`deaf` (ignore Enter for that many seconds after a paste), `silent` (write no transcript) and `dialog` (show that text).
With `tool`, a turn calls that tool and waits until the file is removed; with `stall`, it waits with no call.
With `asking` it says that it waits at a dialog.
With `hang` it does nothing at all, and with `exit` it ends with that status, also at each start.
`usage` is the JSON of what each turn uses, and with `runaway` a turn goes on making requests, whatever it is told.
"""

import json
import os
import re
import select
import shlex
import socket
import sys
import time
import tty
from pathlib import Path

RULE = "─" * 60
TRANSCRIPT = Path(".claude/projects/shop/s1.jsonl")


class Lookalike:
    def __init__(self, team, folder, name="zero", **switches):
        self.home = Path(folder, name)
        self.home.mkdir()
        (self.home / "claude").write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", __file__])} "$@"\n')
        (self.home / "claude").chmod(0o755)
        self.set(**switches)
        where = {"cwd": str(self.home), "home": str(self.home), "path": f"{self.home}:/usr/bin:/bin"}
        self.pane = team.operator.spawn(name, "claude", **where).pane

    def set(self, **switches):
        for name, value in switches.items():
            if value is None:
                (self.home / name).unlink()
            else:
                (self.home / "new").write_text(str(value))
                (self.home / "new").replace(self.home / name)

    def write(self, rows):
        with (self.home / TRANSCRIPT).open("ab") as transcript:
            transcript.write(rows)

    def be_busy(self):
        [session] = self.home.glob(".claude/sessions/*.json")
        session.write_text(json.dumps(json.loads(session.read_text()) | {"status": "busy"}))

    def lose_the_socket(self):
        [session] = self.home.glob(".claude/sessions/*.json")
        os.unlink(json.loads(session.read_text())["messagingSocketPath"])

    def _rows(self, name):
        path = self.home / name
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def submissions(self):
        return self._rows("submitted")

    def from_the_socket(self):
        return self._rows("socketed")

    def starts(self):
        """The arguments of each life."""
        return self._rows("starts")

    def keys(self):
        return "".join(self._rows("keys"))


def _append(path, row):
    with open(path, "a") as file:
        file.write(json.dumps(row) + "\n")


def _turn(text, origin):
    if not Path("silent").exists():
        _append(
            TRANSCRIPT,
            {"type": "user", "uuid": os.urandom(8).hex(), "origin": {"kind": origin}, "message": {"content": text}},
        )
        if Path("tool").exists():
            call = {"type": "tool_use", "id": "call1", "name": Path("tool").read_text()}
            _append(TRANSCRIPT, {"type": "assistant", "message": {"content": [call]}})
        if _is_kept_busy():
            _say_status("busy")
        else:
            _answer()


def _is_kept_busy():
    return Path("tool").exists() or Path("stall").exists()


def _is_asking():
    return Path("asking").exists()


def _say_status(status, session={"sessionId": "s1"}):  # noqa: B006
    """Returns what it was."""
    before, session["status"] = session.get("status"), status
    if before != status:
        session["messagingSocketPath"] = f"{os.environ['SISOBUS_SCRATCH']}.sock"
        Path(f".claude/sessions/{os.getpid()}.json").write_text(json.dumps(session))
    return before


def _answer():
    usage = json.loads(Path("usage").read_text()) if Path("usage").exists() else None
    message = {"id": os.urandom(8).hex(), "model": "claude-opus-4-5", "usage": usage, "content": "Noted."}
    _append(TRANSCRIPT, {"type": "assistant", "message": message})


def _take_mail(listener):
    with listener.accept()[0] as connection, connection.makefile("rb") as lines:
        if not (line := lines.readline()):
            return
        text = json.loads(line)["message"]["content"]
    _append("socketed", text)
    if Path("queue").exists():
        _append(TRANSCRIPT, {"type": "queue-operation", "content": text})
    elif not Path("swallow").exists():
        _turn(text, "peer")


def _picture(box):
    shown = f"[Pasted text #1 +{box.count(chr(10))} lines]" if box.count("\n") > 3 else box.replace("\n", "\r\n  ")
    dialog = Path("dialog").read_text().split("\n") if Path("dialog").exists() else []
    return "\x1b[2J\x1b[H" + "\r\n".join([*dialog, RULE, f"\u276f\xa0{shown}", RULE, "  ? for shortcuts"])


def _exit_if_told():
    if Path("exit").exists():
        sys.exit(int(Path("exit").read_text()))


def main():
    _append("starts", sys.argv[1:])
    Path("hang").unlink(missing_ok=True)
    _exit_if_told()
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(f"{os.environ['SISOBUS_SCRATCH']}.sock")
    listener.listen()
    for folder in (Path(".claude/sessions"), TRANSCRIPT.parent):
        folder.mkdir(parents=True, exist_ok=True)
    _say_status("idle")
    tty.setraw(0)
    os.write(1, b"\x1b[?2004h")
    box, unread, pasted_at, asked_at, drawn = "", b"", 0, 0, ""
    while True:
        if drawn != (drawn := _picture(box)):
            os.write(1, drawn.encode())
        ready, _, _ = select.select([0, listener], [], [], 0.05)
        _exit_if_told()
        while Path("hang").exists():
            time.sleep(0.05)
        if not _is_kept_busy() and _say_status("waiting" if _is_asking() else "idle") == "busy":
            _answer()
        if Path("runaway").exists() and time.time() > asked_at + 0.2:
            asked_at = time.time()
            _answer()
        if listener in ready:
            _take_mail(listener)
        if 0 in ready:
            unread += os.read(0, 1 << 16)
        while key := re.match(rb"\x1b\[200~(.*?)\x1b\[201~|[^\x1b]", unread, re.DOTALL):
            unread = unread[key.end() :]
            _append("keys", key[0].decode())
            if key[1]:
                box, pasted_at = box + key[1].decode(), time.time()
            elif key[0] == b"\x15":
                box = ""
            elif key[0] != b"\r":
                box += key[0].decode()
            elif not (Path("deaf").exists() and time.time() < pasted_at + float(Path("deaf").read_text())):
                _append("submitted", box)
                _turn(box, "human")
                box = ""


if __name__ == "__main__":
    main()
