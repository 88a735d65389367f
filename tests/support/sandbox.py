"""A sandbox for real agent CLIs: its only network is loopback, and it cannot see any real home or /tmp.

`Sandbox` runs this file as the first process of new namespaces. That builds a root with the system's
programs and this checkout, drops its privileges, starts the mock model and runs what it is asked to.
"""

import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
from functools import cache
from pathlib import Path

import psutil

from tests.support import forks
from tests.support.waiting import running

CHECKOUT = Path(__file__).resolve().parents[2]
KEY = "dummy-key-for-the-mock-0000"
MODEL = "http://127.0.0.1:8080"
MODEL_ENV = {
    "ANTHROPIC_BASE_URL": MODEL,
    "ANTHROPIC_API_KEY": KEY,
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "MOCK_KEY": KEY,
    "PI_OFFLINE": "1",
    "PI_TELEMETRY": "0",
    "PI_SKIP_VERSION_CHECK": "1",
}
_PI_PROVIDER = {"baseUrl": MODEL, "api": "anthropic-messages", "apiKey": KEY, "models": [{"id": "mock-large"}]}
HOME_FILES = {
    ".claude.json": json.dumps(
        {
            "hasCompletedOnboarding": True,
            "hasSeenAutoDefaultNudge": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
        }
    ),
    ".claude/settings.json": json.dumps({"permissions": {"defaultMode": "default"}}),  # It asks before each command.
    ".codex/config.toml": f"""
        model = "mock-gpt"
        model_provider = "mock"
        approval_policy = "on-request"
        analytics.enabled = false
        model_providers.mock = {{name = "mock", base_url = "{MODEL}/v1", wire_api = "responses", env_key = "MOCK_KEY"}}
    """,
    ".pi/agent/models.json": json.dumps({"providers": {"mock": _PI_PROVIDER}}),
    ".pi/agent/settings.json": json.dumps({"defaultProvider": "mock", "defaultModel": "mock-large"}),
}
UNSHARE = ["unshare", "-nmpui", "--fork", "--kill-child", *(["--map-root-user"] if os.getuid() else [])]

_BOOT = r"""set -e
PATH=/usr/bin:/bin:/usr/sbin:/sbin
BOX=$1 PYTHON=$2 SCRIPT=$3 DROP=$4; shift 4
mount -t tmpfs none "$BOX/root"; cd "$BOX/root"
mkdir -p usr etc dev proc tmp run box; chmod 1777 tmp
for d in bin sbin lib lib64; do
  if [ -L /$d ]; then cp -P /$d .; elif [ -d /$d ]; then mkdir $d; mount --rbind /$d $d; fi
done
for d in /usr /dev "$@"; do mkdir -p ".$d"; mount --rbind "$d" ".$d"; done
for f in alternatives ld.so.cache terminfo; do [ ! -e /etc/$f ] || cp -R /etc/$f etc/; done
echo "dev:x:1000:1000::/box/home:/bin/sh" >etc/passwd
echo '127.0.0.1 localhost' >etc/hosts
mount -t proc proc proc; mount --bind "$BOX/box" box
mkdir old; pivot_root . old; cd /; umount -l /old
# Changing the user clears the signal by which this process ends with its parent.
exec $DROP setpriv --pdeathsig KILL "$PYTHON" -B "$SCRIPT" serve
"""


@cache
def available():
    try:
        return subprocess.run([*UNSHARE, "--mount-proc", "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


class Sandbox:
    """Its /box is `self.box` outside. /box/home is HOME, and /box/shop a folder to work in."""

    def __init__(self, folder, path):
        self.box = Path(folder, "box")
        for name in ("root", "box"):
            Path(folder, name).mkdir(parents=True)
        drop = "unshare --map-user 1000 --map-group 1000"
        if os.getuid() == 0:
            os.chown(self.box, 1000, 1000)
            drop = "setpriv --reuid 1000 --regid 1000 --clear-groups"
        self.env = {"HOME": "/box/home", "SISOBUS_HOME": "/box/data", "LANG": "C.UTF-8", "PATH": f"/box/bin:{path}"}
        visible = sorted({str(CHECKOUT), str((CHECKOUT / ".cache").resolve()), sys.prefix, sys.base_prefix})
        boot = ["sh", "-c", _BOOT, "boot", folder, sys.executable, __file__, drop, *visible]
        self._process = subprocess.Popen(
            [*UNSHARE, sys.executable, "-B", __file__, "boot", *boot],
            env={"PATH": "/usr/bin:/bin"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            umask=0o022,
        )
        assert self._process.stdout.readline() == b"ready\n"

    def close(self):
        self._process.kill()
        self._process.communicate(timeout=30)  # Its output ends when its first process has, and with that all others.

    def furnish(self, programs):
        """Make /box as new, except for the installation's data folder."""
        # From outside, where nothing is mounted. Inside, the checkout itself may lie under /tmp.
        for path in self.box.iterdir():
            if path.name not in ("data", "run.sock"):
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        made = [self.box / name for name in ("bin", "home", "shop")]
        for folder in made:
            folder.mkdir()
        subprocess.run(["git", "init", "--quiet", self.box / "shop"], check=True)  # Codex asks for trust only in one.
        for name, text in HOME_FILES.items():
            (self.box / "home" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.box / "home" / name).write_text(text)
        for name, program in programs.items():
            (self.box / "bin" / name).symlink_to(program)
        if (rules := CHECKOUT / ".cache/kingfisher").exists():
            shutil.copytree(rules, self.box / "home/.cache/kingfisher/rule-cache")
        if os.getuid() == 0:
            subprocess.run(["chown", "-hR", "1000:1000", *made], check=True)

    def processes(self):
        """How many are alive in it, apart from its own first process and fork server."""
        return sum(running(child.pid) for child in psutil.Process(self._process.pid).children(recursive=True)) - 2

    def run(self, *words, stdin="", **env):
        descriptor = os.open(self.box, os.O_PATH)  # The socket's full path may be too long to connect to.
        try:
            return forks.run(f"/proc/self/fd/{descriptor}/run.sock", words, stdin.encode(), self.env | env, "/box/shop")
        finally:
            os.close(descriptor)

    def json(self, *words, **env):
        done = self.run("sisobus", "--json", *words, **env)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def requests(self):
        """The bodies of the requests that the model got for a turn, leaving out titles and the like."""
        path = self.box / "requests.jsonl"
        bodies = map(json.loads, path.read_text().split("\n")[:-1] if path.exists() else [])
        return [body for body in bodies if body.get("tools")]


def _boot(command):
    with socket.socket() as control:
        fcntl.ioctl(control, 0x8914, struct.pack("16sH22x", b"lo", 0x41))  # SIOCSIFFLAGS: up and running.
    os.execvp(command[0], command)


def _serve():
    from tests.support import mock_model

    with mock_model.server(Path("/box")) as model, forks.server({"LANG": "C.UTF-8"}, "/box/run.sock"):
        print("ready", flush=True)
        model.serve_forever()


if __name__ == "__main__":
    _boot(sys.argv[2:]) if sys.argv[1] == "boot" else _serve()
