"""The agent in the pane, for every contender: `stand_in.py RECORD`. It is never busy.

Like a coding agent it asks for bracketed paste, and has a text only once Enter has submitted it. It appends each
submission to RECORD with its time, and answers with the reply and the prompt that CAO's `mock_cli` looks for.
"""

import json
import os
import re
import sys
import time
import tty

START, END = b"\x1b[200~", b"\x1b[201~"
PROMPT = "\N{HEAVY RIGHT-POINTING ANGLE QUOTATION MARK ORNAMENT} ".encode()


def submissions():
    box, unread, pasting = b"", b"", False
    while typed := os.read(0, 1 << 16):
        unread += typed
        while mark := re.search(re.escape(END) if pasting else re.escape(START) + rb"|\r|\n", unread):
            box, unread = box + unread[: mark.start()], unread[mark.end() :]
            if mark[0] in (START, END):
                pasting = not pasting
            elif box:
                yield box.decode()
                box = b""


def main():
    tty.setraw(0)
    with open(sys.argv[1], "a", buffering=1) as record:
        os.write(1, b"\x1b[?2004h" + PROMPT)
        for text in submissions():
            record.write(json.dumps({"at": time.time(), "text": text}) + "\n")
            os.write(1, b"\r\n> MOCK: done\r\n" + PROMPT)


if __name__ == "__main__":
    main()
