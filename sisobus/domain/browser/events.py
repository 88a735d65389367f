from typing import Literal

from msgspec import Struct

from sisobus.domain.event import Event

Action = Literal["open", "click", "type", "close", "cookies"]


class BrowserUsed(Event, tag="browser.used"):
    """The actor is about to act in the team's browser. The body says on what, and never holds what is typed."""

    action: Action


class ScreenshotTaken(Event, tag="browser.screenshot_taken"):
    """The PNG is in the team's folder, named by its hash. The body is the page's address."""

    sha256: str
    size: int


class Shot(Struct, frozen=True):
    """A screenshot, as a handoff refers to it."""

    id: str
    sha256: str

    def path(self, team_folder: str) -> str:
        return screenshot_path(team_folder, self.sha256)


def screenshot_path(team_folder: str, sha256: str) -> str:
    return f"{team_folder}/screenshots/{sha256}.png"


def screenshot_mark(id: str) -> str:
    """Finds the handoffs that have it as evidence."""
    return f"~shot:{id}"
