"""What the launcher is told: the program, and the whole of its surroundings."""

import json
import os
import pwd
import shutil
import sys
import sysconfig
from pathlib import Path

from sisobus.config.files import write_private
from sisobus.config.team_env import team_env
from sisobus.domain.agents.state import Launch
from sisobus.domain.errors import Refused
from sisobus_workers.harnesses.base import CannotStart
from sisobus_workers.panes import launcher
from sisobus_workers.site import Site


class Orders:
    """Everything that can be seen to be wrong is raised from here, before there is a pane to clean up."""

    def __init__(self, site: Site, team: str, launch: Launch) -> None:
        self._launch, self._account = launch, _account(launch.user)
        if not os.path.isdir(launch.cwd):
            raise CannotStart(f"The folder {launch.cwd} does not exist. Give another with --cwd.")
        self.env = {"HOME": launch.home, "PATH": launch.path, "LANG": "C.UTF-8", "SISOBUS_HOME": site.home.path}
        if account := self._account:
            # That user cannot enter the data folder, so it has only the port and its token.
            del self.env["SISOBUS_HOME"]
            self.env |= {"HOME": account.pw_dir, "SHELL": account.pw_shell, "SISOBUS_URL": site.setup.url}
            self.env |= {"USER": account.pw_name, "LOGNAME": account.pw_name}
        try:
            self.env |= team_env(site.home, team) | {"SISOBUS_TEAM": team}
        except Refused as error:
            raise CannotStart(error.message) from error
        # The agent needs the `sisobus` command, but our environment's Python must not shadow its own.
        if not shutil.which("sisobus", path=self.env["PATH"]):
            self.env["PATH"] += os.pathsep + sysconfig.get_path("scripts")

    def belong_to(self, agent: str, tag: str, scratch: str) -> None:
        # With a tmux server of its own, whatever the agent starts there has its tag and its token.
        self.env |= {"SISOBUS_AGENT": agent, "SISOBUS_LIFE": tag, "SISOBUS_SCRATCH": scratch}
        self.env["TMUX_TMPDIR"] = f"{scratch}.d"

    def check_program(self, name: str) -> None:
        if not shutil.which(os.path.join(self._launch.cwd, name) if "/" in name else name, path=self.env["PATH"]):
            raise CannotStart(f"The program {name!r} was not found, or cannot be run. Check its name and PATH.")

    def write(self, path: Path, command: list[str]) -> None:
        launch, account = self._launch, self._account
        who = account and (account.pw_name, account.pw_uid, account.pw_gid)
        orders = {"command": command, "cwd": launch.cwd, "env": self.env, "umask": launch.umask, "account": who}
        write_private(str(path), json.dumps(orders).encode())


def launcher_command(path: Path) -> list[str]:
    return [sys.executable, "-I", "-S", launcher.__file__, str(path)]


def _account(user: str | None) -> pwd.struct_passwd | None:
    try:
        account = pwd.getpwnam(user) if user else None
    except KeyError as error:
        raise CannotStart(f"The manifest's user {user!r} does not exist. Add it, or correct team.yaml.") from error
    if account is None or account.pw_uid == os.getuid():
        return None
    if os.getuid():
        raise CannotStart(
            f"Only a hub that runs as root can start agents as {user}. Start it as root, run sisobus as {user}, "
            "or take `user` out of team.yaml."
        )
    return account
