"""A stand-in for an agent's terminal program: `stand_in.py RECORD [--lines] [--ack]`.

It appends each submission to RECORD, with its time. By default it is a full-screen program that asks for
bracketed paste and redraws at every read. With --lines it reads its terminal line by line, as `cat` does.
The text "exit now" ends it. The text "be busy until FILE" gives the terminal to a child until FILE exists.
"""

import json
import os
import re
import signal
import subprocess
import sys
import time
import tty

START, END = b"\x1b[200~", b"\x1b[201~"


def be_busy(marker):
    script = f"touch '{marker}.busy'; until [ -e '{marker}' ]; do sleep 0.05; done"
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    child = subprocess.Popen(["sh", "-c", script], preexec_fn=lambda: (os.setpgid(0, 0), os.tcsetpgrp(0, os.getpid())))
    child.wait()
    os.tcsetpgrp(0, os.getpgrp())


def submit(text, bus):
    with open(sys.argv[1], "a") as record:
        record.write(json.dumps({"at": time.time(), "text": text}) + "\n")
    if bus and (ids := re.findall(r"^\[sisobus end (\S+)\]", text, re.MULTILINE)):
        bus.ack(*ids)
    if busy := re.search(r"^be busy until (.+)$", text, re.MULTILINE):
        be_busy(busy[1])
    if "exit now" in text.split("\n"):
        sys.exit(0)


def full_screen(bus):
    tty.setraw(0)
    os.write(1, b"\x1b[?2004h")
    box, unread, pasting = b"", b"", False
    while typed := os.read(0, 1 << 16):
        unread += typed
        while mark := re.search(re.escape(END) if pasting else re.escape(START) + rb"|\r|\n", unread):
            box, unread = box + unread[: mark.start()], unread[mark.end() :]
            if mark[0] in (START, END):
                pasting = not pasting
            else:
                submit(box.decode(), bus)
                box = b""
        os.write(1, b"\x1b[2J\x1b[H> %d bytes, drawn at %f" % (len(box + unread), time.time()))


def main():
    bus = None
    if "--ack" in sys.argv:
        from sisobus import Client

        bus = Client(timeout=60)
    if "--lines" in sys.argv:
        for line in sys.stdin:
            submit(line.removesuffix("\n"), bus)
    else:
        full_screen(bus)


if __name__ == "__main__":
    main()
