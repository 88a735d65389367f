"""A relay between two Unix sockets that can be cut, stalled, or set to strike at one chosen request."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal


@dataclass
class Ambush:
    marker: bytes
    """It waits for a request that holds this."""
    when: Literal["before", "after", "late"]
    """The request is lost; or it is carried out and its reply is lost; or it arrives after its sender has left."""
    strike: Callable[[], object] | None = None
    """Done instead of cutting the connection."""
    delay: float = 0
    sprung: threading.Event = field(default_factory=threading.Event)


class Wire:
    def __init__(self, path, target, is_success):
        self._target, self._is_success = str(target), is_success
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(path))
        self._listener.listen(128)
        self._lines, self._ambushes, self._lock = set(), [], threading.Lock()
        self._stalled_until = self._cut_until = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, seconds):
        """End every connection, and refuse new ones for that long. Says whether there was one."""
        self._cut_until = time.monotonic() + seconds
        lines = list(self._lines)
        for line in lines:
            line.hang_up()
        time.sleep(seconds)
        return bool(lines)

    def stall(self, seconds):
        self._stalled_until = time.monotonic() + seconds
        time.sleep(seconds)
        return bool(self._lines)

    def ambush(self, ambush, seconds):
        """Whether it was sprung in that time."""
        self._ambushes.append(ambush)
        ambush.sprung.wait(seconds)
        return not self._claim(ambush)

    def _claim(self, ambush):
        with self._lock:
            if armed := any(one is ambush for one in self._ambushes):
                self._ambushes[:] = [one for one in self._ambushes if one is not ambush]
            return armed

    def _accept(self):
        while True:
            threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, near):
        with near, socket.socket(socket.AF_UNIX) as far, suppress(OSError):
            if time.monotonic() < self._cut_until:
                return
            far.connect(self._target)
            self._lines.add(line := _Line(near, far))
            replies = threading.Thread(target=self._carry, args=(line, far, near, self._on_reply), daemon=True)
            replies.start()
            self._carry(line, near, far, self._on_request)
            replies.join()
            self._lines.discard(line)

    def _carry(self, line, source, sink, passes):
        with suppress(OSError):
            while (data := source.recv(1 << 20)) and passes(line, data):
                if (left := self._stalled_until - time.monotonic()) > 0:
                    time.sleep(left)
                sink.sendall(data)
        line.hang_up()

    def _on_request(self, line, data):
        ambush = next((one for one in list(self._ambushes) if one.marker in data), None)
        if ambush is None:
            return True
        if ambush.when == "after":
            line.awaited = ambush
            return True
        if not self._claim(ambush):
            return True
        if ambush.when == "late":
            line.near.shutdown(socket.SHUT_RDWR)
            ambush.sprung.set()
            time.sleep(ambush.delay)
            line.far.sendall(data)
            time.sleep(0.5)  # A hub drops the request of a caller who has hung up.
            return False
        return self._spring(ambush)

    def _on_reply(self, line, data):
        ambush, line.awaited = line.awaited, None
        return self._spring(ambush) if ambush and self._is_success(data) and self._claim(ambush) else True

    def _spring(self, ambush):
        if ambush.strike:
            ambush.strike()
        ambush.sprung.set()
        return ambush.strike is not None


class _Line:
    def __init__(self, near, far):
        self.near, self.far, self.awaited = near, far, None

    def hang_up(self):
        for end in (self.near, self.far):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
