"""The files that start an installation at boot and tick it.

`python -m sisobus.operations.units deploy` writes those in deploy/.
"""

import os
import plistlib
import re
import sys
from pathlib import Path

from msgspec import Struct

from sisobus.config.home import Home
from sisobus.domain.errors import Refused

CRON_LINE_CHARACTERS = 990
_USUAL_HOME = "~/Library/Application Support/sisobus" if sys.platform == "darwin" else "~/.local/share/sisobus"


class Layout(Struct, frozen=True):
    """What differs between two installations. Settings do not: the hub remembers them, secrets included."""

    name: str
    program: list[str]
    env: dict[str, str] = {}

    def __post_init__(self) -> None:
        for text in (*self.program, *self.env.values()):
            if re.search("[\x00-\x1f\x7f\ud800-\udfff]", text):
                raise Refused(
                    "unfit_path",
                    f"{text!a} holds a control character or is not UTF-8, which no service file can carry. Rename it.",
                )


def name_of(home: Home) -> str:
    usual = home.path == os.path.realpath(os.path.expanduser(_USUAL_HOME))
    return "sisobus" if usual else f"sisobus-{home.fingerprint()[:8]}"


def layout_of(home: Home) -> Layout:
    """The hub finds git, ssh and node by this PATH. A relative entry would mean another folder there."""
    path = dict.fromkeys(filter(os.path.isabs, os.environ.get("PATH", "").split(os.pathsep)))
    env = {"SISOBUS_HOME": home.path, "PATH": os.pathsep.join(path) or os.defpath}
    return Layout(name_of(home), [sys.executable, "-P", "-m", "sisobus"], env)


def _systemd_word(text: str) -> str:
    if text.startswith("~/"):
        return f"%h{text[1:]}"
    escaped = re.sub(r'[\\"]', r"\\\g<0>", text).replace("%", "%%")
    return escaped if re.fullmatch(r"[\w/.:=-]+", text, re.ASCII) else f'"{escaped}"'


def _systemd_command(layout: Layout, *words: str) -> str:
    # systemd runs no program with a quote or a backslash in its path, though it passes one as an argument.
    through = ["/usr/bin/env"] * bool(re.search(r"""['"\\]""", layout.program[0]))
    line = " ".join(map(_systemd_word, (*through, *layout.program, *words)))
    lines = [f"Environment={_systemd_word(f'{name}={value}')}" for name, value in layout.env.items()]
    return "\n".join([*lines, f"ExecStart={':' * ('$' in line)}{line}"])  # The colon makes $ plain text.


_HARDENING = """\
# Agents do not inherit these: their tmux servers are in the panes unit. Gates, git and the pager's command do,
# and work in your projects, so home folders stay writable. PrivateTmp would hide sockets, and PrivateUsers or
# ProtectProc the processes by which the hub tells an agent from the operator.
NoNewPrivileges=yes
LockPersonality=yes
RestrictRealtime=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK
SystemCallFilter=~@clock @cpu-emulation @module @obsolete @raw-io @reboot @swap
SystemCallErrorNumber=EPERM
UMask=0077
# A core dump would hold tokens.
LimitCORE=0
"""
_SYSTEM_HARDENING = """\
ProtectSystem=full
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
CapabilityBoundingSet=~CAP_BPF CAP_LINUX_IMMUTABLE CAP_MAC_ADMIN CAP_MAC_OVERRIDE CAP_MKNOD CAP_NET_ADMIN CAP_NET_RAW
CapabilityBoundingSet=~CAP_SYS_ADMIN CAP_SYS_BOOT CAP_SYS_PACCT CAP_SYS_RAWIO CAP_SYS_TIME CAP_SYS_TTY_CONFIG
"""


def systemd(layout: Layout, system: bool) -> dict[str, str]:
    name, home = layout.name, layout.env.get("SISOBUS_HOME", "")
    account = "User=root\n" * system  # Without it, a system unit has no HOME.
    hardening = _HARDENING + _SYSTEM_HARDENING * system
    if system and home.startswith(("/usr/", "/etc/")):
        hardening += f"ReadWritePaths={_systemd_word(home)}\n"
    needs = "Wants=network-online.target\nAfter=network-online.target\n" * system
    if system and home:
        needs += f"RequiresMountsFor={_systemd_word(home)}\n"
    return {
        f"{name}.service": f"""\
[Unit]
Description=The sisobus hub
Wants={name}-panes.service {name}-tick.timer
After={name}-panes.service
{needs}# It goes on trying, since a disk may be freed or a Redis come back.
StartLimitIntervalSec=0

[Service]
Type=exec
{account}{_systemd_command(layout, "service", "run")}
# `sisobus down` ends it with 0.
Restart=on-failure
RestartSec=3
# Only the hub is signalled. It stops its workers and its Redis itself; a gate, or a pane that began here, goes on.
KillMode=process
OOMPolicy=continue
TimeoutStopSec=45
LimitNOFILE=65536
{hardening}
[Install]
WantedBy={"multi-user" if system else "default"}.target
""",
        f"{name}-panes.service": f"""\
# It is not hardened, on purpose: agents run here, and may do what their user may do in a terminal.
[Unit]
Description=The tmux servers of the sisobus agents
StartLimitIntervalSec=0

[Service]
Type=notify
{account}{_systemd_command(layout, "service", "panes")}
Restart=always
RestartSec=3
# The panes outlive this unit too, and one agent that runs out of memory does not end the others.
KillMode=process
OOMPolicy=continue
TasksMax=infinity
""",
        f"{name}-tick.service": f"""\
[Unit]
Description=Revive the sisobus hub if it is dead or hung

[Service]
Type=oneshot
{account}{_systemd_command(layout, "tick")}
TimeoutStartSec=5min
# If the hub's unit will not start, the tick starts a hub itself, which must outlive it.
KillMode=process
# No two lines a minute in the journal for a tick that found nothing.
LogLevelMax=notice
SyslogLevel=notice
{hardening}""",
        f"{name}-tick.timer": f"""\
[Unit]
Description=Check the sisobus hub every minute
# Stopping the hub's unit stops this, so that the tick does not undo it.
PartOf={name}.service

[Timer]
# By the clock. Each restart of the hub restarts this too, so an interval would never end while the hub kept failing.
OnCalendar=minutely
AccuracySec=1
""",
    }


def launchd(layout: Layout) -> dict[str, str]:
    def agent(label: str, words: list[str], **more: object) -> str:
        job = {"Label": label, "ProgramArguments": [*layout.program, *words], **more}
        # The first keeps what it started alive. Without the second, macOS throttles it and every agent under it.
        job |= {"AbandonProcessGroup": True, "ProcessType": "Interactive", "Umask": 0o077}
        job |= {"SoftResourceLimits": {"NumberOfFiles": 10240}, "EnvironmentVariables": layout.env}
        if home := layout.env.get("SISOBUS_HOME"):
            job |= dict.fromkeys(("StandardOutPath", "StandardErrorPath"), os.path.join(home, "hub.log"))
        return plistlib.dumps(job, sort_keys=False).decode()

    hub, tick = f"local.{layout.name}", f"local.{layout.name}-tick"
    return {
        f"{hub}.plist": agent(hub, ["service", "run"], RunAtLoad=True, KeepAlive={"SuccessfulExit": False}),
        f"{tick}.plist": agent(tick, ["tick"], StartInterval=60),
    }


def _cron_word(text: str) -> str:
    """cron ends a command at a %, and Debian's halves two backslashes, before the shell sees any quote."""
    spelled = {"'": "'\"'\"'", "%": "'\\%'", "\\": "\\''"}
    return text if re.fullmatch(r"[\w/.:-]+", text, re.ASCII) else f"'{text.translate(str.maketrans(spelled))}'"


def cron_mark(name: str) -> str:
    return f" # {name}: from `sisobus service install`"


def cron(layout: Layout) -> dict[str, str]:
    """cron would mail what a tick prints, each minute for as long as the hub cannot start."""
    log = _cron_word(os.path.join(layout.env["SISOBUS_HOME"], "hub.log"))
    for names in (list(layout.env), ["SISOBUS_HOME"]):
        words = [*[f"{name}={_cron_word(layout.env[name])}" for name in names], *map(_cron_word, layout.program)]
        line = f"{' '.join(words)} tick >>{log} 2>&1{cron_mark(layout.name)}\n"
        if len(line.encode()) <= CRON_LINE_CHARACTERS:
            break
    return {f"{layout.name}.crontab": f"@reboot {line}* * * * * {line}"}


def shipped() -> dict[str, str]:
    """For the usual data folder, and sisobus where pipx puts it."""
    own, everyones = (Layout("sisobus", [f"{prefix}/bin/sisobus"]) for prefix in ("~/.local", "/usr/local"))
    brewed = Layout("sisobus", everyones.program, {"PATH": "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin"})
    folders = {
        "systemd/user": systemd(own, False),
        "systemd/system": systemd(everyones, True),
        "launchd": launchd(brewed),
    }
    return {f"{folder}/{name}": text for folder, files in folders.items() for name, text in files.items()}


def write(files: dict[str, str], folder: Path) -> list[str]:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
        (folder / name).chmod(0o644)  # launchd refuses a file that the group may write.
    return [str(folder / name) for name in files]


if __name__ == "__main__":
    write(shipped(), Path(sys.argv[1]))
