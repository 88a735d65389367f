"""The data folder. Paths are plain strings, since pathlib would add a tenth to the time of a CLI send."""

import os
import stat

from sisobus.domain.errors import Refused

SOCKET_FOLDER_BYTES = 68
"""A Unix socket's path holds about 100 bytes, and the longest of ours below that folder needs 35."""

PANE_VARIABLES = (
    "SISOBUS_TOKEN",
    "SISOBUS_LIFE",
    "SISOBUS_AGENT",
    "SISOBUS_TEAM",
    "SISOBUS_SCRATCH",
    "SISOBUS_HUMAN_ONLY",
    "TMUX",
    "TMUX_PANE",
)
"""A hub that is started from an agent's pane sheds these, so that it cannot pass for that agent."""


class Home:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        path = path or os.environ.get("SISOBUS_HOME")
        if not path:
            import platformdirs

            path = platformdirs.user_data_dir("sisobus")
        self.path = os.path.realpath(os.path.expanduser(path))
        self.run = self.file("run")
        if len(os.fsencode(self.run)) > SOCKET_FOLDER_BYTES:
            # Not TMPDIR: every process must arrive at the same place, whatever its environment.
            self.run = f"/tmp/sisobus-{os.getuid()}-{self.fingerprint()}"
        self.hub_socket = f"{self.run}/hub.sock"
        self.redis_socket = f"{self.run}/redis.sock"
        self.tmux_socket = f"{self.run}/tmux.sock"
        self.terminals_socket = f"{self.run}/term.sock"
        self.down_marker = self.file("down")

    def file(self, *parts: str) -> str:
        return os.path.join(self.path, *parts)

    def team_env(self, team: str) -> str:
        return self.file("teams", team, "env")

    def fingerprint(self) -> str:
        import hashlib

        return hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]

    def create(self) -> None:
        try:
            for folder in (self.path, self.run):
                os.makedirs(folder, mode=0o700, exist_ok=True)
        except OSError as error:
            raise Refused(
                "unusable_home",
                f"Cannot make the data folder: {error}. Set SISOBUS_HOME to a folder of yours.",
            ) from error
        self.check_private()

    def check_private(self) -> None:
        """Whoever can reach the sockets is the operator, and whoever can replace them sees every token."""
        found = os.lstat(self.run)
        if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
            raise Refused(
                "unsafe_home",
                f"{self.run} must be a folder that you own, with mode 0700. Fix it with chmod, or remove it.",
            )
