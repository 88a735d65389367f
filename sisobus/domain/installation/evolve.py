from sisobus.domain.installation.events import (
    InstallationCreated,
    LoginsEnded,
    ServiceTokenCreated,
    ServiceTokensRevoked,
    TeamRegistered,
)
from sisobus.domain.installation.state import Service
from sisobus.domain.links.events import LinkAdded, LinkRemoved
from sisobus.domain.registry import evolves
from sisobus.domain.state import State


@evolves(InstallationCreated)
def create(state: State, event: InstallationCreated) -> None:
    state.directory.installation = event.installation


@evolves(TeamRegistered)
def register_team(state: State, event: TeamRegistered) -> None:
    state.directory.teams.append(event.team)


@evolves(ServiceTokenCreated)
def accept_token(state: State, event: ServiceTokenCreated) -> None:
    state.directory.services[event.token_hash] = Service(event.name, event.scope, event.until)


@evolves(ServiceTokensRevoked)
def revoke_tokens(state: State, event: ServiceTokensRevoked) -> None:
    services = state.directory.services
    state.directory.services = {token: held for token, held in services.items() if held.name != event.name}


@evolves(LinkAdded, LinkRemoved)
def end_link_token(state: State, event: LinkAdded | LinkRemoved) -> None:
    ended = Service(event.name, "link")
    state.directory.services = {token: held for token, held in state.directory.services.items() if held != ended}


@evolves(LoginsEnded)
def end_logins(state: State, event: LoginsEnded) -> None:
    for token_hash in event.token_hashes:
        state.directory.services.pop(token_hash, None)
