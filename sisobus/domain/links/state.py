from msgspec import Struct


class Link(Struct):
    name: str
    address: str | None
    """Where this side calls the other. None if the other calls."""
    only: str | None
    """The one team here that the peer can reach, if it may not reach all."""
    peer: str | None
    """The peer's installation, if that is known."""
    digests: dict[str, str] = {}
    """For each of the peer's teams, the id there of the last change that was pulled."""

    def reaches(self, team: str) -> bool:
        return self.only in (None, team)


class Links(Struct):
    """Empty except in the system log. Mail that waits for a peer is in its team's inboxes, under its address."""

    named: dict[str, Link] = {}
