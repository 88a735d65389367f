"""systemd, launchd and cron: putting an installation's files in place, and asking about them."""

import os
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

from sisobus.config.home import Home
from sisobus.domain.errors import Refused
from sisobus.operations import units
from sisobus.operations.units import Layout
from sisobus.operations.vitals import until

CALL_SECONDS = 90


def _run(*command: str, stdin: str = "") -> str:
    env = dict(os.environ)
    env.setdefault(
        "XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}"
    )  # `systemctl --user` needs it, and cron and su lack it.
    try:
        # As bytes: text mode would change the line ends and the encoding of someone's crontab.
        done = subprocess.run(command, input=os.fsencode(stdin), capture_output=True, env=env, timeout=CALL_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refused("manager_failed", f"Cannot run {command[0]}: {error}. Choose another with --manager.") from error
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).decode(errors="replace").split()).rstrip(".")
        raise Refused("manager_failed", f"`{' '.join(command)}` failed: {said}.")
    return os.fsdecode(done.stdout)


def _succeeds(*command: str) -> bool:
    with suppress(Refused):
        _run(*command)
        return True
    return False


class Manager(ABC):
    kind: str
    runs_the_hub = True
    """Otherwise it runs only the tick, which starts the hub."""

    def __init__(self, home: Home) -> None:
        self.name = units.name_of(home)

    @abstractmethod
    def files(self, layout: Layout) -> dict[str, str]: ...

    @abstractmethod
    def found(self) -> list[str]:
        """Where it is installed."""

    @abstractmethod
    def install(self, layout: Layout) -> None: ...

    @abstractmethod
    def uninstall(self) -> None: ...

    def start(self) -> None:
        raise NotImplementedError

    def troubles(self) -> list[str]:
        """Why it would not start at boot, or tick."""
        return []


class _InAFolder(Manager):
    folder: Path

    def found(self) -> list[str]:
        paths = [self.folder / name for name in self.files(Layout(self.name, ["sisobus"]))]
        return [str(path) for path in paths if os.path.isfile(path)]

    def _remove_files(self) -> None:
        for path in self.found():
            os.unlink(path)


class SystemdUser(_InAFolder):
    kind = "systemd-user"
    _system = False

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        own = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user")
        self.folder = Path("/etc/systemd/system") if self._system else own
        self._ctl = ["systemctl", "--no-ask-password", "--system" if self._system else "--user"]
        self._hub, self._panes, self._timer = (self.name + end for end in (".service", "-panes.service", "-tick.timer"))

    def files(self, layout: Layout) -> dict[str, str]:
        return units.systemd(layout, self._system)

    def install(self, layout: Layout) -> None:
        _run(*self._ctl, "daemon-reload")  # No file is left behind for a manager that is not there.
        units.write(self.files(layout), self.folder)
        _run(*self._ctl, "daemon-reload")
        _run(*self._ctl, "enable", self._hub)
        _run(*self._ctl, "restart", self._panes, self._hub)
        if not self._system:
            _succeeds("loginctl", "--no-ask-password", "enable-linger")

    def uninstall(self) -> None:
        for words in (("disable", self._hub), *[("stop", unit) for unit in (self._timer, self._hub, self._panes)]):
            _succeeds(*self._ctl, *words)  # Half an installation must come out too.
        self._remove_files()
        _succeeds(*self._ctl, "daemon-reload")

    def start(self) -> None:
        _run(*self._ctl, "start", self._hub)

    def troubles(self) -> list[str]:
        ctl, found = "systemctl" + " --user" * (not self._system), []
        if not _succeeds(*self._ctl, "is-enabled", self._hub):
            found.append(f"It does not start at boot. Run `{ctl} enable {self._hub}`.")
        if not _succeeds(*self._ctl, "is-active", self._timer):
            found.append(f"Nothing ticks. Run `{ctl} restart {self._hub}`.")
        if not (self._system or _lingers()):
            found.append(f"It runs only while you are logged in. Run `sudo loginctl enable-linger {os.getuid()}`.")
        return found


def _lingers() -> bool:
    with suppress(Refused):
        return _run("loginctl", "show-user", str(os.getuid()), "--property=Linger").strip() == "Linger=yes"
    return False


class SystemdSystem(SystemdUser):
    kind = "systemd-system"
    _system = True

    def found(self) -> list[str]:
        return [] if os.getuid() else super().found()  # Root's unit has the same name as another user's.

    def install(self, layout: Layout) -> None:
        if os.getuid():
            raise Refused("not_root", "A system unit runs the hub as root. Use --manager systemd-user.")
        super().install(layout)


class Launchd(_InAFolder):
    kind = "launchd"

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self.folder, self._domain = Path.home() / "Library/LaunchAgents", f"gui/{os.getuid()}"
        self._hub, self._tick = (f"{self._domain}/local.{self.name}{end}" for end in ("", "-tick"))

    def files(self, layout: Layout) -> dict[str, str]:
        return units.launchd(layout)

    def _unload(self) -> None:
        for job in (self._tick, self._hub):
            _succeeds("launchctl", "bootout", job)
        until(lambda: not _succeeds("launchctl", "print", self._hub), 30)  # `bootout` does not wait for it.

    def install(self, layout: Layout) -> None:
        _run("launchctl", "print", self._domain)  # Over ssh, with nobody at the desktop, there is none.
        self._unload()
        for path in units.write(self.files(layout), self.folder):
            _run("launchctl", "bootstrap", self._domain, path)

    def uninstall(self) -> None:
        self._unload()
        self._remove_files()

    def start(self) -> None:
        _run("launchctl", "kickstart", self._hub)

    def troubles(self) -> list[str]:
        unloaded = [job for job in (self._hub, self._tick) if not _succeeds("launchctl", "print", job)]
        return [f"{job} is not loaded. Run `sisobus service install`." for job in unloaded]


class Cron(Manager):
    kind = "cron"
    runs_the_hub = False

    def files(self, layout: Layout) -> dict[str, str]:
        return units.cron(layout)

    def _lines(self, ours: bool) -> str:
        try:
            table = _run("crontab", "-l")
        except Refused as error:
            if not any(words in error.message for words in ("no crontab for", "No such file")):
                raise  # A table that could not be read must not be replaced.
            table = ""
        lines = table.removesuffix("\n").split("\n") if table else []
        return "".join(f"{line}\n" for line in lines if line.endswith(units.cron_mark(self.name)) == ours)

    def found(self) -> list[str]:
        with suppress(Refused):
            return ["crontab"] if self._lines(ours=True) else []
        return []

    def install(self, layout: Layout) -> None:
        _run("crontab", "-", stdin=self._lines(ours=False) + "".join(self.files(layout).values()))

    def uninstall(self) -> None:
        _run("crontab", "-", stdin=self._lines(ours=False))


KINDS: dict[str, type[Manager]] = {kind.kind: kind for kind in (SystemdUser, SystemdSystem, Launchd, Cron)}


def installed(home: Home) -> Manager | None:
    """By the files themselves, so that units copied from deploy/ count too."""
    return next((manager for kind in KINDS.values() if (manager := kind(home)).found()), None)


def usual(home: Home, must_run: bool) -> Manager:
    if sys.platform == "darwin":
        return Launchd(home)
    if shutil.which("crontab") and not os.path.isdir("/run/systemd/system"):
        return Cron(home)
    if must_run and not os.path.isdir("/run/systemd/system"):
        raise Refused(
            "no_manager",
            "Neither systemd nor cron runs here. Have a supervisor run `sisobus up --foreground`, and `sisobus tick` "
            "each minute. `sisobus service install --print --manager KIND` shows the files.",
        )
    return SystemdUser(home) if os.getuid() else SystemdSystem(home)
