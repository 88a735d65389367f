from collections.abc import Sequence

from sisobus.domain.event import Event


class LinkAdded(Event, tag="link.added"):
    """Roots here and in another installation may write to each other. It replaces a link of the same name."""

    name: str
    address: str | None = None
    only: str | None = None
    peer: str | None = None


class LinkRemoved(Event, tag="link.removed"):
    """The link's token stopped working, and mail that waits for it will bounce."""

    name: str


class DigestPulled(Event, tag="link.digest_pulled"):
    """Lines of the digest of a peer's team, which are outside data. The body holds them as JSON."""

    marked = True

    name: str
    team: str
    upto: str

    def marks(self) -> Sequence[str]:
        return (digest_mark(self.name, self.team),)


def digest_mark(link: str, team: str) -> str:
    return f"~digest {team}@{link}"
