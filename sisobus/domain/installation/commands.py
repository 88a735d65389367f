from typing import Literal

from msgspec import Struct, structs

from sisobus.domain.agents.commands import Document
from sisobus.domain.command import OPERATORS, READERS, Command, Scope, Write
from sisobus.domain.names import LOCAL
from sisobus.domain.teams.state import Manifest, Pin, Surroundings

LoginScope = Literal["page", "console"]


class Team(Struct, frozen=True):
    team: str
    state: str = "active"


class ServiceToken(Struct, frozen=True):
    name: str
    scope: Scope
    token: str


class Revoked(Struct, frozen=True):
    name: str


class LoggedOut(Struct, frozen=True):
    logins: int


class Process(Struct, frozen=True):
    role: str
    pid: int


class Info(Struct, frozen=True):
    url: str
    redis_url: str
    """Without its password."""
    tmux_socket: str
    processes: list[Process]
    socket: str
    home: str
    installation: str
    problems: dict[str, str]
    """For each log that cannot be used right now, why. `_listen` says why other machines cannot connect."""
    public_url: str | None = None
    """Where other machines reach it, with SISOBUS_LISTEN."""
    host: str = LOCAL
    leader: str | None = LOCAL
    """The host whose hub is active, if one is."""


class LeftRunning(Struct, frozen=True):
    team: str
    name: str
    pane: str


class Stopped(Struct, frozen=True):
    left_running: list[LeftRunning] | None
    """None from a standby, which does not know them."""
    tmux_socket: str


class CreateInstallation(Write[None]):
    """It has no route: only the hub issues it, on an empty system log."""

    allowed = OPERATORS

    installation: str


class NewTeam(Write[Team]):
    """Make a team, with Agent Zero registered as `zero`."""

    route = "team/new"
    allowed = OPERATORS
    system = True

    slug: str
    manifest: Manifest | None = None
    operating_model: Document | None = None
    surroundings: Surroundings | None = None
    charter: Document | None = None
    template: str | None = None
    kit: Pin | None = None

    def content(self) -> "NewTeam":
        return structs.replace(self, surroundings=None, kit=None)  # A repeat may come from another shell.


class ListTeams(Command[list[Team]]):
    """The installation's teams."""

    route = "team/list"
    allowed = READERS
    system = True


class CreateToken(Write[ServiceToken]):
    """A token for a program that is no agent."""

    route = "token/create"
    allowed = OPERATORS
    system = True
    mints_token = True

    name: str
    scope: Scope

    def again(self) -> "ReissueToken":
        return ReissueToken(self.name, self.scope)


class ReissueToken(CreateToken):
    """What a repeated `token create` becomes. It has no route of its own."""


class RevokeToken(Write[Revoked]):
    """End every service token of this name."""

    route = "token/revoke"
    allowed = OPERATORS
    system = True

    name: str


class LogIn(Write[None]):
    """Accept the token that a browser keeps. It has no route: only the hub issues it."""

    allowed = OPERATORS

    scope: LoginScope
    token_hash: str
    shown: str | None
    """The hash of the service token that was shown for it, if one was."""


class LogOut(Write[LoggedOut]):
    """Log every browser out of the pages and the console, or only the one whose token has this hash."""

    route = "page/logout"
    allowed = OPERATORS
    system = True

    token_hash: str | None = None


class ShowInfo(Command[Info]):
    """Where the hub listens, and which processes belong to it."""

    route = "info"
    method = "info"
    allowed = OPERATORS
    system = True


class Down(Command[Stopped]):
    """Stop the hub, its workers and its embedded Redis. Panes keep running."""

    route = "down"
    allowed = OPERATORS
    system = True
