"""What each key of the gate may do: a private file for each of its verbs, with the token for it."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress

from sisobus.config.files import write_private
from sisobus.config.home import Home
from sisobus.domain.errors import Unauthenticated
from sisobus.domain.names import check_name

VERBS = ("notify", "fleet", "link")


def grant_for(key: str, team: str | None) -> str:
    """It is in the line and beside the tokens, so a line that was left behind gets nothing from its name's next key."""
    return hashlib.sha256(f"{key} {team or ''}".encode()).hexdigest()[:24]


def _file(home: Home, name: str, verb: str) -> str:
    check_name(name, "key")
    return home.file("gate", f"{name}.{verb}")


def keep(home: Home, name: str, verb: str, grant: str, token: str) -> None:
    write_private(_file(home, name, verb), f"{grant} {token}".encode())


def token_of(home: Home, name: str, verb: str, grant: str) -> str:
    with suppress(OSError), open(_file(home, name, verb), errors="replace") as file:
        kept, _, token = file.read().strip().partition(" ")
        if kept == grant:
            return token
    raise Unauthenticated("bad_token", "This key was revoked or replaced. The operator can run `sisobus gate allow`.")


def verbs_of(home: Home, name: str) -> list[str]:
    return [verb for verb in VERBS if os.path.exists(_file(home, name, verb))]


def forget(home: Home, name: str, verbs: Iterable[str]) -> bool:
    """Whether the key had any of them."""
    held = set(verbs).intersection(verbs_of(home, name))
    for verb in held:
        os.unlink(_file(home, name, verb))
    return bool(held)
