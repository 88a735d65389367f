from collections.abc import Sequence

from sisobus.domain.event import Event
from sisobus.domain.publishing.state import Copy
from sisobus.domain.teams.state import FrontPage


class PublishRequested(Event, tag="publish.requested"):
    """The copy is to go live. Without a folder, it is the front page."""

    folder: str | None
    copy: Copy
    front_page: FrontPage
    path: str


class PublishStep(Event):
    publication: int
    """The seq of the request."""

    def refers_to(self) -> Sequence[int]:
        return (self.publication,)


class PublishAttempted(PublishStep, tag="publish.attempted"):
    """A worker took it up."""


class PublishDeployed(PublishStep, tag="publish.deployed"):
    """wrangler made a production deployment, which is not yet known to be live."""

    deployment: str


class PublishSucceeded(PublishStep, tag="publish.succeeded"):
    """The page at this address hashes the same as the file."""

    url: str


class PublishFailed(PublishStep, tag="publish.failed"):
    """Nothing more is tried. The body says why."""

    code: str
