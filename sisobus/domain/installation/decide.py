from sisobus.domain.errors import Refused
from sisobus.domain.event import Record
from sisobus.domain.installation.commands import (
    CreateInstallation,
    CreateToken,
    NewTeam,
    ReissueToken,
    Revoked,
    RevokeToken,
    ServiceToken,
    Team,
)
from sisobus.domain.installation.events import (
    InstallationCreated,
    ServiceTokenCreated,
    ServiceTokensRevoked,
    TeamRegistered,
)
from sisobus.domain.installation.state import Service
from sisobus.domain.names import check_name, quoted, suggest
from sisobus.domain.registry import Context, Outcome, decides
from sisobus.domain.state import State


@decides(CreateInstallation)
def create(command: CreateInstallation, state: State, context: Context) -> list[Record]:
    return [] if state.seq else [(InstallationCreated(command.installation), b"")]


@decides(NewTeam, lambda outcome: Team(outcome.events[0].team))
def register_team(command: NewTeam, state: State, context: Context) -> list[Record]:
    check_name(command.slug, "team")
    if command.slug in state.directory.teams:
        raise Refused("team_exists", f"Team {command.slug} exists. See `sisobus status --team {command.slug}`.")
    return [(TeamRegistered(command.slug), b"")]


def _token(outcome: Outcome) -> ServiceToken:
    return ServiceToken(outcome.events[0].name, outcome.events[0].scope, outcome.token)


@decides(CreateToken, _token)
@decides(ReissueToken)
def create_token(command: CreateToken, state: State, context: Context) -> list[Record]:
    check_name(command.name, "token")
    if command.scope == "link":
        raise Refused("invalid_request", f"A link's token comes from `sisobus link accept {command.name}`.")
    if (
        isinstance(command, ReissueToken)
        and Service(command.name, command.scope) not in state.directory.services.values()
    ):
        raise Refused("key_reused", f"The token {command.name} that this key made was revoked since. Use a new key.")
    return [(ServiceTokenCreated(command.name, command.scope, context.token_hash), b"")]


@decides(RevokeToken, lambda outcome: Revoked(outcome.events[0].name))
def revoke_token(command: RevokeToken, state: State, context: Context) -> list[Record]:
    names = sorted({service.name for service in (state.directory.services | state.restores.suspended).values()})
    if command.name not in names:
        raise Refused(
            "unknown_token",
            f"No token is named {quoted(command.name)}.{suggest(command.name, names)} "
            f"The names in use: {', '.join(names) or 'none'}.",
        )
    return [(ServiceTokensRevoked(command.name), b"")]
