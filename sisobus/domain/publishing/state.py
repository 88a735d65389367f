from datetime import datetime

from msgspec import Struct

from sisobus.domain.teams.state import FrontPage


class Copy(Struct, frozen=True):
    """The checked files, as they were staged in the team's data folder."""

    name: str
    files: int
    size: int
    sha256: str
    """Of `index.html`."""
    digest: str
    """Of every file's path and content."""


class Order(Struct):
    seq: int
    at: datetime
    copy: Copy
    front_page: FrontPage
    path: str
    """The PATH on which wrangler and Node are found."""
    attempts: int = 0
    deployment: str | None = None
    """The address of this one deployment, once wrangler has made it."""


class Publishing(Struct):
    last: int = 0
    """The newest request."""
    owed: Order | None = None
