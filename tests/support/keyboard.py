"""A person at a terminal, who types at a command and reads its screen."""

import os
import subprocess
import termios
import threading
from contextlib import suppress

import pyte

from tests.support.waiting import until


class Keyboard:
    def __init__(self, command, env):
        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, (60, 120))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
        self.process = subprocess.Popen(command, env=env | {"TERM": "xterm"}, start_new_session=True, **streams)
        os.close(slave)
        self.screen, self._lock = pyte.Screen(120, 60), threading.Lock()
        threading.Thread(target=self._look, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()

    def _look(self):
        stream = pyte.ByteStream(self.screen)
        with suppress(OSError), open(self._master, "rb", buffering=0) as terminal:
            while drawn := terminal.read(1 << 16):
                with self._lock:
                    stream.feed(drawn)

    def text(self):
        with self._lock:
            return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def type(self, keys):
        os.write(self._master, keys.encode())

    def sees(self, text):
        until(lambda: text in self.text(), what=self.text)

    def sees_last(self, text):
        until(lambda: self.text().endswith(text), what=self.text)
