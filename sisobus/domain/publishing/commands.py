from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from sisobus.domain.command import OPERATORS, READERS, WORKERS, Command, Line, Paths, Seconds, Seq, Write
from sisobus.domain.publishing.state import Copy, Order

STAGING_SECONDS = 600
WAIT_SECONDS = 900

Folder = Annotated[str, Meta(pattern=r"^[^\x00]+\Z", max_length=4096)]


class Publication(Struct):
    id: int
    at: datetime
    folder: str | None
    """None for the front page."""
    project: str
    files: int
    size: int
    sha256: str
    """Of `index.html`."""
    status: Literal["deploying", "checking", "live", "failed"] = "deploying"
    attempts: int = 0
    deployment: str | None = None
    url: str | None = None
    code: str | None = None
    reason: str | None = None
    left_out: list[str] = []
    """Told only to the caller whose folder has just been copied."""


class PublicFile(Struct, frozen=True):
    path: str
    size: int
    sha256: str
    added: bool
    """It was made by sisobus."""


class Contents(Struct, frozen=True):
    """All that would become public."""

    files: list[PublicFile]
    left_out: list[str]
    page: str | None = None
    """For the front page, a file in which to look at it."""


class Facts(Struct, frozen=True):
    """All that the front page is made from. Whatever is added here becomes public."""

    name: str
    about: str
    day: datetime
    agents: int
    tasks_done: int
    tasks_open: int


class Publish(Write[Publication]):
    """Deploy the front page, or an absolute `folder`, to Cloudflare Pages, and wait until it is seen to be live."""

    route = "publish"
    allowed = OPERATORS

    folder: Folder | None = None
    allow: Paths = ()
    """Patterns for the files in which what looks like a secret is meant to be public."""
    path: Annotated[str, Meta(pattern=r"^[^\x00]*\Z")] = ""
    """The PATH on which to find wrangler and Node. Left out, the one that the team was made with."""
    wait_seconds: Seconds = WAIT_SECONDS
    """Counted from when the copy is staged."""

    def patience(self) -> float:
        return self.wait_seconds + STAGING_SECONDS

    def content(self) -> Write[Any]:
        return Publish(self.folder, self.allow)


class CheckPublish(Command[Contents]):
    """What `publish` would make public, or the refusal that it would meet. Nothing is stored or sent."""

    route = "publish/check"
    allowed = OPERATORS

    folder: Folder | None = None
    allow: Paths = ()

    def patience(self) -> float:
        return STAGING_SECONDS


class ShowPublication(Command[Publication | None]):
    """How the newest request to publish stands."""

    route = "publish/show"
    method = "publication"
    allowed = READERS


class CancelPublish(Write[int]):
    """Stop the publication that is under way, and give its id. What has gone live by then stays."""

    route = "publish/cancel"
    allowed = OPERATORS


class RequestPublish(Write[None]):
    """Only the hub issues it, once the copy is staged."""

    allowed = OPERATORS

    asked: Publish
    copy: Copy | None
    """None for a repeat under a known key."""

    def content(self) -> Write[Any]:
        return self.asked.content()


class ShowOrder(Command[Order | None]):
    route = "worker/publish/order"
    allowed = WORKERS


class AttemptPublish(Write[None]):
    route = "worker/publish/attempt"
    allowed = WORKERS

    publication: Seq


class RecordDeployment(Write[None]):
    route = "worker/publish/deployed"
    allowed = WORKERS

    publication: Seq
    deployment: Line


class RecordLive(Write[None]):
    route = "worker/publish/live"
    allowed = WORKERS

    publication: Seq
    url: Line


class FailPublish(Write[None]):
    route = "worker/publish/failed"
    allowed = WORKERS

    publication: Seq
    code: Line
    reason: str
    awaited: bool = False
    """The hub sets it if a caller is waiting to hear this."""

    def content(self) -> Write[Any]:
        return FailPublish(self.publication, self.code, self.reason)
