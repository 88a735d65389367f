"""`link add USER@HOST`: the operator's own ssh access is used once, to leave a key there that can only link."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from sisobus.client.remote import parse
from sisobus.client.ssh import ONLY_A_PIPE, Server, last_words, no_ssh
from sisobus.domain.errors import Refused, SisobusError
from sisobus.domain.links.commands import Access
from sisobus.linking.frames import parting_error


def _run(command: list[str], stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(command, input=stdin, capture_output=True)  # ssh asks for a password at the terminal.
    except OSError as error:
        raise no_ssh(command, error) from error


def _new_key() -> tuple[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "key")
        made = _run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", str(path)])
        if made.returncode:
            raise Refused("no_ssh", f"ssh-keygen failed: {last_words(made.stderr)}. Check your OpenSSH.")
        return path.read_text(), path.with_suffix(".pub").read_bytes()


def pair(address: str, name_there: str, installation: str, team_there: str | None, keys_there: str | None) -> Access:
    server, (private, public) = Server(parse(address)), _new_key()
    words = ["--", "gate", "allow", name_there, "-", "--verb=link", "--install", "--json", f"--peer={installation}"]
    words += [f"--{name}={value}" for name, value in (("team", team_there), ("authorized-keys", keys_there)) if value]
    done = _run(server.command(words, *ONLY_A_PIPE), public)
    if done.returncode:
        raise _failure(server, done.returncode, done.stderr)
    # The hub may be started from another environment, so the link keeps the ssh that worked.
    program, *arguments = server.command([])[:-3]
    return Access(private_key=private, ssh=[shutil.which(program) or program, *arguments])


def _failure(server: Server, status: int, complaints: bytes) -> SisobusError:
    error = parting_error(status, complaints, f"On {server.destination}")
    if error and error.code == "link_exists":
        error.message += " `--as NAME` gives this machine another name there."
    return error or server.refusal(status, last_words(complaints))
