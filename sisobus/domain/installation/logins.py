"""A browser's login is a service token that can use no command by itself."""

from datetime import datetime, timedelta
from typing import get_args

from sisobus.domain.agents.roster import bad_token
from sisobus.domain.event import Record
from sisobus.domain.installation.commands import LoggedOut, LogIn, LoginScope, LogOut
from sisobus.domain.installation.events import LoginsEnded, ServiceTokenCreated
from sisobus.domain.installation.state import Service
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State

CONSOLE_LASTS = timedelta(hours=12)
"""Too short asks for a new link in the middle of a day; too long leaves a forgotten browser able to run programs."""


def has_run_out(service: Service, now: datetime) -> bool:
    return service.until is not None and service.until <= now


def _ending(token_hashes: list[str]) -> list[Record]:
    return [(LoginsEnded(tuple(token_hashes)), b"")] if token_hashes else []


@decides(LogIn)
def log_in(command: LogIn, state: State, context: Context) -> list[Record]:
    """It takes the name of the token that was shown, so revoking that one ends this too."""
    services = state.directory.services
    if command.shown is not None and command.shown not in services:
        raise bad_token()
    name = command.scope if command.shown is None else services[command.shown].name
    until = context.at + CONSOLE_LASTS if command.scope == "console" else None
    over = [token_hash for token_hash, service in services.items() if has_run_out(service, context.at)]
    return [(ServiceTokenCreated(name, command.scope, command.token_hash, until), b""), *_ending(over)]


@decides(LogOut, lambda outcome: LoggedOut(sum(len(event.token_hashes) for event in outcome.events)))
def log_out(command: LogOut, state: State, context: Context) -> list[Record]:
    return _ending(
        [
            token_hash
            for token_hash, service in state.directory.services.items()
            if service.scope in get_args(LoginScope) and command.token_hash in (None, token_hash)
        ]
    )
