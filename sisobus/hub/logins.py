"""Who may read pages or use the console, and how a browser comes to be one of them."""

import re
import secrets
import time
from datetime import UTC, datetime

from sisobus.domain.command import THE_HUB
from sisobus.domain.errors import Denied, SisobusError, Unauthenticated
from sisobus.domain.installation.commands import LogIn, LoginScope, LogOut
from sisobus.domain.installation.logins import has_run_out
from sisobus.hub import tokens
from sisobus.hub.bus import Bus

CODE_SECONDS = 300
_LETTERS = "23456789ABCDEFGHJKLMNPQRSTUVWXYZ"
# A console's own token is in neither list, or a copy of its cookie could be traded for more than the cookie gives.
_ADMITTED = {"page": ("operator", "read", "page"), "console": ("operator",)}
_TURNED_AWAY = {
    "page": "That token may not read pages. Use a code, or a read or operator token.",
    "console": "That token may not use the console. Use a code or an operator token. A read token opens the team page.",
}

_codes: dict[tuple[LoginScope, str], float] = {}
"""When each ends, by its hash. They are short-lived, so they go with the hub."""


def _hash_of_code(code: str) -> str:
    return tokens.hash_of(re.sub(r"[\s-]", "", code).upper())


def new_code(scope: LoginScope) -> str:
    now = time.time()  # The monotonic clock stands still while a laptop sleeps.
    for ended in [known for known, until in _codes.items() if until < now]:
        del _codes[ended]
    code = "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(3))
    _codes[scope, _hash_of_code(code)] = now + CODE_SECONDS
    return code


def use_code(scope: LoginScope, code: str) -> bool:
    return _codes.pop((scope, _hash_of_code(code)), 0) > time.time()


async def is_login(bus: Bus, scope: LoginScope, token: str) -> bool:
    # While the store is away this raises, so nobody is told that their login has ended.
    service = (await bus.system.settled()).directory.services.get(tokens.hash_of(token))
    if service is None or service.scope != scope or has_run_out(service, datetime.now(UTC)):
        return False
    return scope == "page" or service.until is not None


async def check_token(bus: Bus, scope: LoginScope, token: str) -> None:
    """Why a token is not valid is never said, since that could name a team."""
    await bus.system.settled()
    try:
        role = (await bus.identify(await bus.authenticate(token, None))).role
    except SisobusError:
        raise Unauthenticated(
            "bad_token", "That code or token is not valid. A code works once, for five minutes."
        ) from None
    if role not in _ADMITTED[scope]:
        raise Denied("not_allowed", _TURNED_AWAY[scope])


async def log_in(bus: Bus, scope: LoginScope, shown: str | None, proof: str = "") -> str:
    """The browser's own token, for whoever has used a code or has shown this token. It ends in the proof's hash."""
    if shown is not None:
        await check_token(bus, scope, shown)
        shown = tokens.hash_of(shown) if tokens.log_of(shown) == bus.system.team else None
    token = tokens.mint(bus.system.team) + (proof and f".{tokens.hash_of(proof)}")
    await bus.write(bus.system, LogIn(scope, tokens.hash_of(token), shown), THE_HUB)
    return token


def proves(proof: str, token: str) -> bool:
    return secrets.compare_digest(tokens.hash_of(proof), token.rpartition(".")[2])


async def log_out(bus: Bus, token: str) -> None:
    await bus.write(bus.system, LogOut(tokens.hash_of(token)), THE_HUB)
