from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sisobus.domain.command import OPERATORS, READERS, Command, Line, Write
from sisobus.domain.links.protocol import Installation

PROBE_SECONDS = 30

Secret = Annotated[str, Meta(min_length=1, max_length=100_000)]


class Access(Struct, frozen=True, omit_defaults=True):
    """How to get in at the other side. It is kept in private files, and is never on a log."""

    token: Secret | None = None
    ca: Secret | None = None
    """For https, the certificates to trust in place of the system's, as PEM."""
    private_key: Secret | None = None
    ssh: Annotated[list[Line], Meta(min_length=1, max_length=100)] | None = None
    """The program and its first arguments."""


class LinkStatus(Struct, frozen=True):
    name: str
    address: str | None
    """None if it is the other side that calls."""
    state: Literal["connected", "connecting", "away", "refused"]
    """`away` mends itself when the peer is back. `refused` needs the operator."""
    backlog: int
    oldest: datetime | None
    last_contact: datetime | None
    teams: list[str]
    """The peer's, as far as they are known."""
    only: str | None
    trouble: str


class AddLink(Write[LinkStatus]):
    """Link to an installation that has accepted this one, once a first call has worked. This side makes the calls.

    `only` keeps the link to one team here.
    """

    route = "link/add"
    allowed = OPERATORS
    system = True

    name: str
    address: Line
    access: Access
    only: str | None = None

    def patience(self) -> float:
        return PROBE_SECONDS


class RecordLink(Write[None]):
    """What `link add` stores. It has no route: only the hub issues it."""

    allowed = OPERATORS

    name: str
    address: str
    only: str | None
    peer: str | None


class Accepted(Struct, frozen=True):
    name: str
    token: str


class AcceptLink(Write[Accepted]):
    """Let another installation link to this one, and give the token that it needs. `only` keeps it to one team.

    For the same `peer` as before, or with `renew`, the new token replaces the old.
    """

    route = "link/accept"
    allowed = OPERATORS
    system = True
    mints_token = True

    name: str
    only: str | None = None
    peer: Installation | None = None
    renew: bool = False

    def again(self) -> "AcceptAgain":
        return AcceptAgain(self.name, self.only, self.peer, renew=True)


class AcceptAgain(AcceptLink):
    """What a repeated `link accept` becomes. It has no route of its own."""


class Unlinked(Struct, frozen=True):
    name: str
    bounced: int = 0


class RemoveLink(Write[Unlinked]):
    """End a link on this side. Mail that still waits for it bounces."""

    route = "link/remove"
    allowed = OPERATORS
    system = True

    name: str


class ListLinks(Command[list[LinkStatus]]):
    """The linked installations, and the mail that waits for each. Their roots are `TEAM/zero@NAME`."""

    route = "link/list"
    allowed = READERS | {"zero"}
    system = True
    harmless = True
