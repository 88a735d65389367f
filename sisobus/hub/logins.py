"""Who may read pages, and how a browser comes to be one of them."""

import re
import secrets
import time

from sisobus.domain.command import THE_HUB
from sisobus.domain.errors import Denied, SisobusError, Unauthenticated
from sisobus.domain.installation.commands import LogIn, LogOut
from sisobus.hub import tokens
from sisobus.hub.bus import Bus

CODE_SECONDS = 300
_LETTERS = "23456789ABCDEFGHJKLMNPQRSTUVWXYZ"
_PAGE_READERS = ("operator", "read", "page")

_codes: dict[str, float] = {}
"""When each ends, by its hash. They are short-lived, so they go with the hub."""


def _hash_of_code(code: str) -> str:
    return tokens.hash_of(re.sub(r"[\s-]", "", code).upper())


def new_code() -> str:
    now = time.time()  # The monotonic clock stands still while a laptop sleeps.
    for ended in [known for known, until in _codes.items() if until < now]:
        del _codes[ended]
    code = "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(3))
    _codes[_hash_of_code(code)] = now + CODE_SECONDS
    return code


def use_code(code: str) -> bool:
    return _codes.pop(_hash_of_code(code), 0) > time.time()


async def role_of(bus: Bus, token: str) -> str | None:
    """None for a token that is not valid. Why not is never said, since that could name a team."""
    await bus.system.settled()  # While the store is away, nobody is told that their login has ended.
    try:
        return (await bus.identify(await bus.authenticate(token, None))).role
    except SisobusError:
        return None


async def check_token(bus: Bus, token: str) -> None:
    role = await role_of(bus, token)
    if role is None:
        raise Unauthenticated("bad_token", "That code or token is not valid. A code works once, for five minutes.")
    if role not in _PAGE_READERS:
        raise Denied("not_allowed", "That token may not read pages. Use a code, or a read or operator token.")


async def log_in(bus: Bus, token: str | None = None) -> str:
    """The browser's own token, for whoever has used a code or shows this token."""
    shown = None
    if token is not None:
        await check_token(bus, token)
        shown = tokens.hash_of(token) if tokens.log_of(token) == bus.system.team else None
    return (await bus.write(bus.system, LogIn(shown), THE_HUB)).token


async def log_out(bus: Bus, token: str) -> None:
    await bus.write(bus.system, LogOut(tokens.hash_of(token)), THE_HUB)
