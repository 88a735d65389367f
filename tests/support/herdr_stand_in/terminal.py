"""A real process on a real pty, and the screen that it draws."""

import asyncio
import codecs
import fcntl
import os
import re
import signal
import struct
import subprocess
import termios
import time
from collections import deque
from contextlib import suppress

import psutil
import pyte
from pyte import graphics

COLUMNS, ROWS = 120, 40

_APPLICATION_ARROWS, _BRACKETED_PASTE = 1 << 5, 2004 << 5  # pyte shifts private modes.
# pyte would print these, or take them for others: keyboard protocols, colon parameters, and device strings.
_UNKNOWN_TO_PYTE = re.compile(
    r"\x1b\[(?:[<=>][0-?]*[@-~]|\?[\d;]*[mnu]|[\d;]*:[\d;:]*m|[0-?]*[ -/]+[@-~])|\x1b[P_].*?\x1b\\", re.DOTALL
)
_UNFINISHED = re.compile(r"\x1b(\[[ -?]*|[P_][^\x1b]*\x1b?)?\Z")
_PALETTE = {name: code - 30 for code, name in graphics.FG_ANSI.items()}
_PALETTE |= {name: code - 82 for code, name in graphics.FG_AIXTERM.items()}
_PALETTE |= {name: code - 92 for code, name in graphics.BG_AIXTERM.items()}

_NAMED = {"enter": "\r", "esc": "\x1b", "tab": "\t", "backspace": "\x7f", "space": " ", "plus": "+", "minus": "-"}
_ARROWS = {"up": "A", "down": "B", "right": "C", "left": "D"}


class _Screen(pyte.Screen):
    """pyte's, with scrollback, the alternate screen, and dimness, which is kept where pyte keeps blinking."""

    def __init__(self, answer):
        self.scrollback, self._main = deque(maxlen=1000), None
        super().__init__(COLUMNS, ROWS)
        self.write_process_input = answer

    def index(self):
        if self.cursor.y == ROWS - 1 and self._main is None:
            self.scrollback.append(self.buffer[0])
        super().index()

    def set_mode(self, *modes, **how):
        if 1049 in modes and self._main is None:
            self._main = dict(self.buffer), self.cursor.x, self.cursor.y
            self.buffer.clear()
        super().set_mode(*modes, **how)

    def reset_mode(self, *modes, **how):
        if 1049 in modes and self._main is not None:
            rows, self.cursor.x, self.cursor.y = self._main
            self._main = None
            self.buffer.clear()
            self.buffer.update(rows)
        super().reset_mode(*modes, **how)

    def select_graphic_rendition(self, *codes):
        rest, given = iter(codes or (0,)), []
        for code in rest:
            if code in (38, 48):
                form = next(rest, 0)
                given += [code, form, *[next(rest, 0) for _ in range(3 if form == 2 else 1)]]
            else:
                given += {2: [5], 22: [22, 25], 5: [], 25: []}.get(code, [code])
        if given:
            super().select_graphic_rendition(*given)


def _style(cell):
    flags = {"1": cell.bold, "2": cell.blink, "3": cell.italics, "4": cell.underscore, "7": cell.reverse}
    codes = [code for code, on in flags.items() if on]
    for layer, colour in ((38, cell.fg), (48, cell.bg)):
        if colour != "default":
            rgb = "" if colour in _PALETTE else ";".join(map(str, bytes.fromhex(colour)))
            codes.append(f"{layer};2;{rgb}" if rgb else f"{layer};5;{_PALETTE[colour]}")
    return "".join(f"\x1b[{code}m" for code in codes)


def _render(row, ansi):
    text, style = "", ""
    for column in range(max(row, default=-1) + 1):
        if ansi and (wanted := _style(row[column])) != style:
            text, style = f"{text}\x1b[0m{wanted}", wanted
        text += row[column].data
    return f"{text}\x1b[0m" if style else text.rstrip()


def _in_session(leader):
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if pid and os.getsid(pid) == leader and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                yield pid


def _take_the_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):  # The tests may run under nohup.
        signal.signal(number, signal.SIG_DFL)


class Terminal:
    def __init__(self, command, cwd, env):
        self.id, self.offset = f"term_{os.urandom(7).hex()}", 0
        self._master, slave = os.openpty()
        try:
            fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
            self.process = subprocess.Popen(
                command, cwd=cwd, env=env, start_new_session=True, preexec_fn=_take_the_terminal, **pipes
            )
        except OSError:
            os.close(self._master)
            raise
        finally:
            os.close(slave)
        os.set_blocking(self._master, False)
        self._screen = _Screen(self.send)
        self._stream, self._decoder = pyte.Stream(self._screen), codecs.getincrementaldecoder("utf-8")("replace")
        self._unsent, self._unfinished, self._loop = bytearray(), "", asyncio.get_running_loop()
        self._loop.add_reader(self._master, self._draw)

    def _draw(self):
        try:
            output = os.read(self._master, 1 << 16)
        except BlockingIOError:
            return
        except OSError:
            output = b""
        if not output:
            self._loop.remove_reader(self._master)
        text = self._unfinished + self._decoder.decode(output)
        end = unfinished.start() if (unfinished := _UNFINISHED.search(text)) else len(text)
        self._unfinished = text[end:]
        with suppress(TypeError):  # pyte raises on a known sequence with parameters that it does not expect.
            self._stream.feed(_UNKNOWN_TO_PYTE.sub("", text[:end]))

    def send(self, text):
        """Only queues, as herdr does."""
        self._unsent += text.encode()
        self._loop.add_writer(self._master, self._write)

    def _write(self):
        try:
            del self._unsent[: os.write(self._master, self._unsent[:4096])]
        except BlockingIOError:
            return
        except OSError:
            self._unsent.clear()
        if not self._unsent:
            self._loop.remove_writer(self._master)

    def pasted(self, text):
        return f"\x1b[200~{text}\x1b[201~" if text and _BRACKETED_PASTE in self._screen.mode else text

    def key(self, name):
        """What the key sends, or None if herdr does not know the name. Function keys are left out."""
        *modifiers, key = ("ctrl+c" if name == "C-c" else name).split("+")
        modifiers = {modifier.lower() for modifier in modifiers}
        if key.lower() in _ARROWS:
            sent = ("\x1bO" if _APPLICATION_ARROWS in self._screen.mode else "\x1b[") + _ARROWS[key.lower()]
        else:
            sent = key if len(key) == 1 else _NAMED.get(key.lower())
        if sent is None or modifiers - {"ctrl", "alt", "shift", "super"}:
            return None
        if len(key) == 1:
            sent = chr(ord(key) & 31) if "ctrl" in modifiers else key.upper() if "shift" in modifiers else key
        return "\x1b" * ("alt" in modifiers) + sent

    def scroll(self):
        most = len(self._screen.scrollback)
        return {"offset_from_bottom": min(self.offset, most), "max_offset_from_bottom": most, "viewport_rows": ROWS}

    def read(self, count, ansi, where_scrolled):
        rows = [*self._screen.scrollback, *(self._screen.buffer[row] for row in range(ROWS))]
        end = len(rows) - (self.scroll()["offset_from_bottom"] if where_scrolled else 0)
        lines = [_render(row, ansi) for row in rows[max(end - count, 0) : end]]
        while lines and not lines[-1]:
            lines.pop()
        return "\r\n".join(lines) if ansi else "".join(f"{line}\n" for line in lines)

    def close(self):
        """herdr's whole server waits for this too. A child with a session of its own survives."""
        self._loop.remove_reader(self._master)
        self._loop.remove_writer(self._master)
        os.close(self._master)
        for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGKILL):
            for pid in _in_session(self.process.pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, number)
            deadline = time.monotonic() + 0.25
            while any(_in_session(self.process.pid)) and time.monotonic() < deadline:
                time.sleep(0.005)
        self.process.wait()
