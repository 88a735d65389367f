"""What linked installations say to each other, over TLS or the ssh gate. One side makes every call.

It is all outside data, so each field that could reach a header, a key or a notice has a narrow form.
"""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct, field

from sisobus.domain.command import OPERATORS, PEERS, Command, Seq, Write
from sisobus.domain.names import NAME

LETTERS = 500
DIGEST_LINES = 200
TEAMS = 1000
POLL_SECONDS = 10
"""Shorter costs an idle link more calls. Longer delays the digests, and the news that a connection is dead."""

Name = Annotated[str, Meta(pattern=rf"^{NAME}\Z")]
Id = Annotated[str, Meta(pattern=r"^m[0-9]{1,15}-[0-9a-f]{1,32}\Z")]
Installation = Annotated[str, Meta(pattern=r"^[0-9a-f]{1,32}\Z")]
Teams = Annotated[list[Name], Meta(max_length=TEAMS)]
Sentence = Annotated[str, Meta(max_length=500)]


class Letter(Struct, frozen=True, omit_defaults=True):
    """From one root to another. It names only their teams, so it can be from or to nobody else."""

    id: Id
    from_team: Name
    to_team: Name
    text: str
    reply_to: Id | None = None
    """The id that the earlier message has on the side that wrote it."""
    thread: Name | None = None
    urgent: bool = False
    quiet: bool = False


class Receipt(Struct, frozen=True, omit_defaults=True):
    """What became of a letter. One that has no receipt is sent again."""

    id: Id
    from_team: Name
    to_team: Name
    stored: Id | None = None
    refusal: Sentence = ""


Letters = Annotated[list[Letter], Meta(max_length=LETTERS)]
Receipts = Annotated[list[Receipt], Meta(max_length=LETTERS)]


class Line(Struct, frozen=True):
    seq: Seq
    at: Annotated[datetime, Meta(tz=True)]
    text: Sentence


class Digest(Struct, frozen=True):
    team: Name
    upto: Id
    lines: Annotated[list[Line], Meta(min_length=1, max_length=DIGEST_LINES)]


class Pushed(Struct, frozen=True):
    installation: Installation
    teams: Teams
    receipts: Receipts


class Push(Command[Pushed]):
    """For a linked installation: store its mail for the roots here. A letter's id is its key."""

    route = "link/push"
    allowed = PEERS
    system = True

    letters: Letters = field(default_factory=list)


class Pulled(Struct, frozen=True):
    teams: Teams
    letters: Letters
    digests: Annotated[list[Digest], Meta(max_length=TEAMS)]


class Pull(Command[Pulled]):
    """For a linked installation: settle the mail that it took, and wait up to `wait` seconds for more.

    The answer has each team's digest since the id in `digests`.
    """

    route = "link/pull"
    allowed = PEERS
    system = True

    receipts: Receipts = field(default_factory=list)
    digests: Annotated[dict[Name, Id], Meta(max_length=TEAMS)] = field(default_factory=dict)
    wait: Annotated[float, Meta(ge=0, le=POLL_SECONDS)] = 0
    teams: Teams = field(default_factory=list)
    """The caller's own, as far as the link reaches them."""


class StoreLetter(Write[None]):
    """It has no route, like the three below: only the hub issues it."""

    allowed = PEERS

    link: str
    letter: Letter
    answers: int | None = None
    """The event here that the letter's `reply_to` may mean."""

    def content(self) -> "StoreLetter":
        return StoreLetter(self.link, self.letter)


class SettleLetters(Write[None]):
    allowed = OPERATORS

    link: str
    receipts: list[Receipt]


class ReturnLetters(Write[None]):
    """Bounce what waits for this address."""

    allowed = OPERATORS

    address: str
    reason: str


class KeepDigest(Write[None]):
    allowed = PEERS

    link: str
    digest: Digest
