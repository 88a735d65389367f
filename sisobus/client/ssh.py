"""Running sisobus on a server with the operator's own ssh access, and a line to the hub there."""

import os
import re
import shlex
import socket
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from typing import IO, Literal
from urllib.parse import SplitResult, unquote

import msgspec

from sisobus.client.transport import Line
from sisobus.domain.errors import Refused, error_for

Start = Literal["always", "unless-down", "never"]
"""Whether a hub that is not running is started."""

GREETING = b"sisobus-relay-1 "
"""The relay's first line. What comes before it is the chatter of the server's shell."""
GREETING_SECONDS = 120
"""Someone may have to type a passphrase, and the hub there may have to start."""
SSH_FAILED, NO_PROGRAM = 255, (126, 127)
ONLY_A_PIPE = ("-T", "-x", "-oClearAllForwardings=yes")
"""With the forwardings of the user's config, a second connection would fail on the ports of the first."""

# The shell of `ssh HOST COMMAND` reads no profile, so it lacks the folders into which pipx, uv and Homebrew install.
_PROGRAM = 'env "PATH=$PATH:$HOME/.local/bin:/usr/local/bin:/opt/homebrew/bin" sisobus'
_LASTING = re.compile(
    "Permission denied|Too many authentication failures|Host key verification failed|"
    "[Bb]ad configuration option|Can't open user config file"
)


class Greeting(msgspec.Struct):
    status: int = 200
    code: str = ""
    message: str = ""


class Server:
    """The one that ssh://[USER@]HOST[:PORT][/DATA_FOLDER] names."""

    def __init__(self, url: SplitResult) -> None:
        # Not `hostname`, which is in lower case: an alias in ssh's config may not be.
        found = re.fullmatch(r"(\w[\w.@-]*@)?(\w[\w.-]*|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?", url.netloc, re.ASCII)
        folder = unquote(url.path).rstrip("/")
        if not found or not folder.isprintable():
            raise Refused("invalid_setting", "SISOBUS_URL must be ssh://[USER@]HOST[:PORT][/DATA_FOLDER].")
        self.destination, self._port = (found[1] or "") + found[2].strip("[]"), url.port
        self._folder = folder[1:] if folder.startswith("/~") else folder

    def command(self, words: Sequence[str], *options: str, seconds: float = 10) -> list[str]:
        """The ssh command that runs `sisobus relay WORDS` there."""
        try:
            ssh = shlex.split(os.environ.get("SISOBUS_SSH", "")) or ["ssh"]
        except ValueError as error:
            raise Refused("invalid_setting", f"SISOBUS_SSH cannot be read: {error}. Correct it.") from error
        settings = (
            f"ConnectTimeout={max(1, round(min(seconds, 600)))}",
            "ServerAliveInterval=15",
            "RemoteCommand=none",
        )
        ssh += [*options, *[f"-o{one}" for one in settings], *([f"-p{self._port}"] if self._port else [])]
        program = os.environ.get("SISOBUS_REMOTE_COMMAND") or _PROGRAM
        relay = ["relay", *([f"--home={self._folder}"] if self._folder else []), *words]
        return [*ssh, "--", self.destination, " ".join([program, *map(_quoted, relay)])]

    def line(self, seconds: float, start: Start) -> Line:
        return Line(self.open(self.command([f"--start={start}"], *ONLY_A_PIPE, seconds=seconds)))

    def open(self, command: list[str]) -> socket.socket:
        """The relay's input and output, once it has greeted. ssh and the relay end when this is closed."""
        ours, theirs = socket.socketpair()
        try:
            with theirs, tempfile.TemporaryFile() as complaints:
                try:
                    process = subprocess.Popen(
                        command, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=complaints
                    )
                except OSError as error:
                    raise no_ssh(command, error) from error
                theirs.close()
                threading.Thread(target=process.wait, daemon=True).start()
                try:
                    greeting = _greeting_on(ours) or self._fail(process.wait(), complaints)
                except BaseException:
                    process.terminate()
                    raise
            if greeting.code:
                raise error_for(greeting.status, greeting.code, f"On {self.destination}: {greeting.message}")
        except BaseException:
            ours.close()
            raise
        return ours

    def _fail(self, status: int, complaints: IO[bytes]) -> Greeting:
        complaints.seek(0)
        said = last_words(complaints.read())
        if status == SSH_FAILED and not is_lasting(said) and "not known" not in said:
            raise ConnectionError(said or "ssh failed")
        raise self.refusal(status, said)

    def refusal(self, status: int, said: str) -> Refused:
        if status == SSH_FAILED:
            return Refused("ssh_failed", f"ssh failed: {said}. Make `ssh {self.destination}` work first.")
        if status in NO_PROGRAM:
            return Refused(
                "no_remote_program",
                f"sisobus was not found on {self.destination}. Install it there, or set SISOBUS_REMOTE_COMMAND to its "
                "path.",
            )
        return Refused(
            "no_relay",
            f"`sisobus relay` did not run on {self.destination}: {said or f'exit status {status}'}. It needs a key "
            "that has a shell, and the same version of sisobus there.",
        )


def last_words(complaints: bytes) -> str:
    """The end of what ssh wrote to its standard error, as part of a sentence."""
    return " ".join(complaints.decode(errors="replace").split())[-400:].rstrip(".")


def is_lasting(said: str) -> bool:
    """Whether ssh failed in a way that no other network or later try will mend."""
    return _LASTING.search(said) is not None


def no_ssh(command: list[str], error: OSError) -> Refused:
    return Refused("no_ssh", f"Cannot run {command[0]}: {error.strerror}. Install OpenSSH, or correct SISOBUS_SSH.")


def _quoted(word: str) -> str:
    """`shlex.quote` is for sh. zsh expands a bare =ls, and fish a bare %self and a backslash between quotes."""
    return "'" + re.sub(r"['\\]", r"'\\\g<0>'", word) + "'"


def _greeting_on(line: socket.socket) -> Greeting | None:
    line.settimeout(GREETING_SECONDS)
    with line.makefile("rb") as lines:  # Nothing follows the greeting unasked, so the buffer swallows nothing.
        while heard := lines.readline(1 << 16):
            if GREETING in heard:
                return msgspec.json.decode(heard.partition(GREETING)[2], type=Greeting)
    return None
