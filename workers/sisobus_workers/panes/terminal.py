"""A pane's terminal: what must be typed for its program to read a text, and what the program has left unread."""

import fcntl
import os
import sys
import termios
from contextlib import suppress

LINE_BYTES = 512
"""A terminal in line mode silently drops the rest of a long line: past 4,095 bytes on Linux, 1,023 on macOS."""


def _open(tty: str) -> int:
    return os.open(tty, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)


def unread(tty: str) -> int:
    """In bytes, or 0 if that cannot be told."""
    with suppress(OSError), open(_open(tty), "rb", buffering=0) as terminal:
        return int.from_bytes(fcntl.ioctl(terminal, termios.FIONREAD, bytes(4)), sys.byteorder)
    return 0


def keystrokes(text: str, tty: str, above_a_shell: bool = False) -> bytes:
    descriptor = _open(tty)
    try:
        _, _, _, modes, _, _, characters = termios.tcgetattr(descriptor)
    finally:
        os.close(descriptor)
    if not modes & termios.ICANON:
        return text.encode()
    if above_a_shell:  # A program that reads by the line and then ends leaves the other lines to that shell.
        text = "\n".join(f"# {line}" for line in text.split("\n"))
    # In the middle of a line, the end-of-file key hands over what has been typed and adds nothing to it.
    flush, width = characters[termios.VEOF], LINE_BYTES // 4
    return b"\n".join(
        flush.join(line[start : start + width].encode() for start in range(0, len(line), width))
        if len(line.encode()) > LINE_BYTES
        else line.encode()
        for line in text.split("\n")
    )
