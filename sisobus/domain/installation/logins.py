"""A browser's login is a service token that can only read pages."""

from sisobus.domain.agents.roster import bad_token
from sisobus.domain.event import Record
from sisobus.domain.installation.commands import LoggedOut, LogIn, LogOut
from sisobus.domain.installation.events import LoginsEnded, ServiceTokenCreated
from sisobus.domain.registry import Context, decides
from sisobus.domain.state import State

OPERATORS_OWN = "page"


@decides(LogIn)
def log_in(command: LogIn, state: State, context: Context) -> list[Record]:
    """It takes the name of the token that was shown, so revoking that one ends this too."""
    services = state.directory.services
    if command.shown is not None and command.shown not in services:
        raise bad_token()
    name = OPERATORS_OWN if command.shown is None else services[command.shown].name
    return [(ServiceTokenCreated(name, "page", context.token_hash), b"")]


@decides(LogOut, lambda outcome: LoggedOut(sum(len(event.token_hashes) for event in outcome.events)))
def log_out(command: LogOut, state: State, context: Context) -> list[Record]:
    ended = tuple(
        token_hash
        for token_hash, service in state.directory.services.items()
        if service.scope == "page" and command.token_hash in (None, token_hash)
    )
    return [(LoginsEnded(ended), b"")] if ended else []
