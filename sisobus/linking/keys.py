"""The gate's lines in `authorized_keys`."""

import base64
import fcntl
import os
import re
import shlex
import stat
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sisobus.config.files import write_private
from sisobus.config.home import Home
from sisobus.domain.errors import Refused
from sisobus.linking.grants import grant_for

_KEY = re.compile(r"((?:ssh|ecdsa|sk)-[\w@.-]+)[ \t]+([A-Za-z0-9+/]+=*)(?:[ \t][^\r\n]*)?")


def public_key(text: str) -> str:
    """Its type and its data. Options or a second line would give the key more than the gate does."""
    if "PRIVATE KEY" in text:
        raise Refused("invalid_key", "That is a private key, which stays with its owner. Give the .pub file.")
    if (found := _KEY.fullmatch(text.strip().removeprefix("\ufeff"))) and len(found[2]) % 4 == 0:
        kind, fields, rest = found[1], list[bytes](), base64.b64decode(found[2])
        while len(rest) >= 4 + (size := int.from_bytes(rest[:4])):
            fields.append(rest[4 : 4 + size])
            rest = rest[4 + size :]
        if not rest and len(fields) > 1 and fields[0] == kind.encode():
            return f"{kind} {found[2]}"
    raise Refused(
        "invalid_key",
        "That is not one whole public key, such as `ssh-ed25519 AAAA...`. `ssh-keygen -i` converts PuTTY's form.",
    )


def _comment(home: Home, name: str) -> str:
    return f"sisobus:{home.fingerprint()[:8]}:{name}"


def line_for(home: Home, name: str, verbs: Sequence[str], team: str | None, key: str) -> str:
    """Absolute paths, since sshd gives the command a bare environment."""
    words = [sys.executable, "-P", "-m", "sisobus", "gate", "serve", "--json", "--home", home.path]
    command = shlex.join([*words, "--grant", grant_for(key, team), *(["--team", team] if team else []), name, *verbs])
    if not command.isprintable():
        raise Refused("unusable_home", "A path with a control character cannot go in authorized_keys. Rename it.")
    escaped = command.replace('"', '\\"')
    return f'restrict,command="{escaped}" {key} {_comment(home, name)}'


def file_at(given: str | None) -> str:
    return os.path.expanduser(given or "~/.ssh/authorized_keys")


@contextmanager
def _using(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(
            "unusable_file",
            f"Cannot change {path}: {error.strerror}. Give --authorized-keys a file in a folder that you may write "
            "to, or edit it yourself: `sisobus gate allow` without that option prints the line.",
        ) from error


def _others(path: str, home: Home, name: str) -> tuple[list[bytes], list[bytes]]:
    """All of the file's lines, and those that are not this key's."""
    lines = Path(path).read_bytes().splitlines(keepends=True) if os.path.exists(path) else []
    return lines, [line for line in lines if not line.rstrip().endswith(f" {_comment(home, name)}".encode())]


def check_room(path: str, home: Home, name: str, key: str) -> None:
    """Before any token is replaced. sshd takes the first line with a key, so an earlier one would skip the gate."""
    with _using(path):
        os.makedirs(folder := os.path.dirname(os.path.realpath(path)), mode=0o700, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        data, others = key.split()[1].encode(), _others(path, home, name)[1]
    if any(data in line.split() and not line.lstrip().startswith(b"#") for line in others):
        raise Refused("key_in_use", f"{path} has this key already. Give the gate a key of its own (ssh-keygen).")


def install(path: str, home: Home, name: str, line: str | None) -> bool:
    """Replace this key's line, or with None remove it, leaving all else as it is. Whether the file changed."""
    path = os.path.realpath(path)
    if line is None and not os.path.exists(path):
        return False
    with _using(path), ExitStack() as stack:
        stack.callback(os.close, folder := os.open(os.path.dirname(path), os.O_RDONLY))
        fcntl.flock(folder, fcntl.LOCK_EX)
        before, kept = _others(path, home, name)
        if line is not None:
            kept += [b"\n"] * bool(kept and not kept[-1].endswith(b"\n")) + [f"{line}\n".encode()]
        if kept != before:
            _replace(path, b"".join(kept))
        return kept != before


def _replace(path: str, content: bytes) -> None:
    """sshd reads it as the account, which would be locked out by a file that only root can read."""
    old = os.stat(path) if os.path.exists(path) else None
    write_private(path, content)
    if old:
        os.chmod(path, stat.S_IMODE(old.st_mode))
        with suppress(PermissionError):
            os.chown(path, old.st_uid, old.st_gid)
