"""A machine: namespaces for its network, processes and name, a small disk, and a clock that can be moved."""

import glob
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support import tools

DISK = "768m"
"""Room for a long run. The fault that fills it first shrinks it to what is in use."""

_INIT = """
import signal, socket, sys
socket.sethostname(sys.argv[1])
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
print(flush=True)
signal.pause()
"""


def libfaketime():
    return next(iter(glob.glob("/usr/lib/*/faketime/libfaketime.so.1")), None)


def sh(*words):
    subprocess.run(list(map(str, words)), check=True, capture_output=True)


def _role(words):
    program = os.path.basename(words[0])
    if program in ("valkey-server", "redis-server") and "--version" not in words:
        return "sentinel" if "--sentinel" in words else "redis"
    if program == "tmux":
        return "tmux"
    if words[1:4] == ["-P", "-m", "sisobus.hub"]:
        return "hub"
    if words[1:4] == ["-P", "-m", "sisobus_workers"]:
        return "worker"
    return "pane" if any(word.endswith(("stand_in.py", "lookalike.py")) for word in words[1:3]) else None


class Machine:
    def __init__(self, name, folder):
        self.name, self.folder = name, folder / name
        self.disk, self.bin = self.folder / "disk", self.folder / "bin"
        self.data = self.disk / "data"
        for path in (self.disk, self.bin, self.folder / "home"):
            path.mkdir(parents=True)
        sh("mount", "-t", "tmpfs", "-o", f"size={DISK}", "disk", self.disk)
        self.set_clock(0)
        self.clock_env = {
            "LD_PRELOAD": libfaketime(),
            "FAKETIME_TIMESTAMP_FILE": str(self.folder / "clock"),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "NO_FAKE_STAT": "1",
            "PYTHONPATH": str(Path(__file__).with_name("preload")),
        }
        self.env = tools.clean_env(self.folder / "home") | self.clock_env | {"SISOBUS_HOME": str(self.data)}
        self.env["PATH"] = f"{self.bin}:{self.env['PATH']}"
        self._output = (self.folder / "commands.log").open("ab")
        self._power = threading.RLock()
        self.network = self._hold("unshare", "-n", "sh", "-c", "ip link set lo up; echo; exec sleep infinity").pid
        self._box = None
        self.boot()

    def _hold(self, *words):
        process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=self._output)
        assert process.stdout.readline(), f"{words} did not start"
        return process

    def boot(self):
        with self._power:
            if self._box is None:
                unshare = ("unshare", "-pmu", "--fork", "--kill-child", "--mount-proc")
                init = (sys.executable, "-I", "-S", "-c", _INIT, self.name)
                self._box = self._hold("nsenter", "-t", str(self.network), "-n", *unshare, *init)
                [self._init] = psutil.Process(self._box.pid).children()
                self._namespace = os.readlink(f"/proc/{self._init.pid}/ns/pid")

    def crash(self):
        """Every process ends at once, and after `boot` their pids are given out again."""
        with self._power:
            if self._box is None:
                return False
            self._init.kill()
            self._box.communicate()
            self._box = None
            return True

    def start(self, *words, env=None, **how):
        with self._power:
            self.boot()
            enter = ("nsenter", "-t", self._init.pid, "-n", "-p", "-m", "-u", f"--wd={self.folder}")
            enter += (
                "sh",
                "-c",
                '"$@"; exit $?',
                "sh",
            )  # nsenter would stop with its own child, and not go on with it.
            variables = [f"{name}={value}" for name, value in (env or self.env).items()]
            output = {"stdin": subprocess.DEVNULL, "stdout": self._output, "stderr": self._output}
            return subprocess.Popen(list(map(str, (*enter, "env", "-i", *variables, *words))), **output | how)

    def sisobus(self, *words):
        process = self.start("sisobus", "--json", *words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        out, err = process.communicate(timeout=300)
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def ip(self, *words):
        sh("nsenter", "-t", self.network, "-n", "ip", *words)

    def processes(self, *roles):
        found = []
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error, IndexError):
                if os.readlink(f"/proc/{pid}/ns/pid") == self._namespace:
                    process = psutil.Process(pid)
                    role = _role(process.cmdline())
                    # A tmux client has the command line of the server, which alone is nobody's child.
                    if role in roles and (role != "tmux" or process.ppid() == self._init.pid):
                        found.append(process)
        return found

    def set_clock(self, offset):
        (self.folder / "clock.new").write_text(f"{offset:+}\n")
        (self.folder / "clock.new").replace(self.folder / "clock")

    def fill_disk(self, spare):
        """With a few bytes to spare, some write is cut short instead of being refused whole."""
        found = os.statvfs(self.disk)
        used = (found.f_blocks - found.f_bfree) * found.f_frsize
        sh("mount", "-o", f"remount,size={used + (16 << 20)}", self.disk)
        with open(self.disk / "filler", "wb", buffering=0) as filler:
            with suppress(OSError):
                while True:
                    filler.write(bytes(1 << 20))
            filler.truncate(max(0, filler.tell() - spare))

    def free_disk(self):
        (self.disk / "filler").unlink(missing_ok=True)
        sh("mount", "-o", f"remount,size={DISK}", self.disk)


def send(number, processes):
    """Those that were still there to get it."""
    reached = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
            reached.append(process)
    return reached


def kill(processes):
    return send(signal.SIGKILL, processes)
