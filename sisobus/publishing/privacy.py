"""Whether a file may be public, going by what is in it."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from sisobus.config.home import Home
from sisobus.config.team_env import known_secrets
from sisobus.domain.errors import Refused
from sisobus.domain.names import quoted
from sisobus.publishing.archives import unpacked
from sisobus.publishing.folder import EXPORT_FILE, holds_export
from sisobus.transcripts.secrets import could_be_secret, spans_in

MARKS = {b"sisobus:private": "export", b'name="sisobus-team-page"': "render"}
"""What stands near the top of a private file, and the command that wrote it."""
TOP_BYTES = 4096
SCRIPTS = (".js", ".mjs", ".cjs")
_GUESSES = ("secret", "password", "url-password")
"""Kinds that are known only by the words around them. Any bundle of scripts or styles has some."""
_BASE64 = re.compile(r"[A-Za-z0-9+/]{64}")


class Censor:
    def __init__(self, home: Home, team: str, allow: Sequence[str]) -> None:
        self._env_file, self._allow = home.team_env(team), allow
        self._known = [value.encode() for value in known_secrets(home, team) if could_be_secret(value)]

    def check(self, name: str, path: Path, content: bytes) -> None:
        for member, packed in unpacked(name, content):
            if PurePosixPath(member).name == EXPORT_FILE:
                raise holds_export(path)
            self._refuse_private(f"{quoted(member)} in {path}", _plain(packed))
        self._refuse_private(str(path), plain := _plain(content))
        if _is_text(plain) and not any(fnmatchcase(name, pattern) or name == pattern for pattern in self._allow):
            _refuse_secrets(name, path, plain.decode(errors="replace"))

    def _refuse_private(self, where: str, plain: bytes) -> None:
        for mark, command in MARKS.items():
            if mark in plain[:TOP_BYTES]:
                raise Refused(
                    "private_file",
                    f"{where} is marked {mark.decode()}, so it is from `sisobus {command}`. The operator's words, "
                    "briefs, handoffs and costs are private. Remove it from the folder.",
                )
        if any(value in plain for value in self._known):
            raise Refused("secret_in_file", f"{where} holds a value from {self._env_file}. Take it out of the file.")


def _plain(content: bytes) -> bytes:
    return content.replace(b"\0", b"")  # Which leaves the ASCII of UTF-16 text.


def _is_text(content: bytes) -> bool:
    """About half of what is compressed cannot be read as UTF-8, and little of a text in another encoding."""
    top = content[:TOP_BYTES]
    return len(top.decode(errors="ignore").encode()) >= len(top) * 0.8


def _refuse_secrets(name: str, path: Path, text: str) -> None:
    is_bundle = name.removesuffix(".map").endswith((*SCRIPTS, ".css"))
    for start, end, kind in spans_in(text, ()):
        # Enough embedded images or WebAssembly spell the start of some vendor's key by chance.
        embedded = _BASE64.fullmatch(text, max(0, start - 64), start) and _BASE64.match(text, end)
        if not (embedded or (is_bundle and kind in _GUESSES)):
            line = text.count("\n", 0, start) + 1
            raise Refused(
                "secret_in_file",
                f"Line {line} of {path} holds what looks like a secret ({kind}). Take it out or, "
                f"if it is meant to be public, add `--allow {shlex.quote(name)}`.",
            )
