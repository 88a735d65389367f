from datetime import datetime

from sisobus.domain.command import Scope
from sisobus.domain.event import Event


class InstallationCreated(Event, tag="installation.created"):
    """The first event of the system log."""

    installation: str


class TeamRegistered(Event, tag="team.registered"):
    """A team's log exists and belongs to this installation."""

    team: str


class ServiceTokenCreated(Event, tag="token.created"):
    """A program that is no agent got a token."""

    name: str
    scope: Scope
    token_hash: str
    until: datetime | None = None
    """When a login to the console runs out."""


class ServiceTokensRevoked(Event, tag="token.revoked"):
    """Every token of this name stopped working."""

    name: str


class LoginsEnded(Event, tag="token.logged_out"):
    """These tokens, which were browsers' logins, stopped working."""

    token_hashes: tuple[str, ...]
