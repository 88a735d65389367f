from collections.abc import Sequence

from sisobus.domain.event import Event
from sisobus.domain.names import EVERYONE
from sisobus.domain.teams.state import Manifest, Pin, Surroundings


class TeamFounded(Event, tag="team.founded"):
    """The first event of a team's log."""

    team: str
    surroundings: Surroundings | None = None


class TeamEvent(Event):
    def concerns(self) -> Sequence[str]:
        return (EVERYONE,)


class TeamConfigured(TeamEvent, tag="team.configured"):
    """The team has a new manifest. The body is the text of its operating model, if it names one."""

    manifest: Manifest
    operating_model: str | None = None
    changed: tuple[str, ...] = ()
    """The keys that differ from the last."""


class TeamChartered(Event, tag="team.chartered"):
    """The body is the team's charter. With none, it has no charter any more."""

    size: int


class TemplateAdded(Event, tag="team.template_added"):
    """Its personas are members of the team now."""

    template: str
    members: tuple[str, ...]


class KitPinned(Event, tag="team.kit_pinned"):
    """The operator has seen the kit as it is here."""

    pin: Pin


class TeamPaused(TeamEvent, tag="team.paused"):
    """No work starts, only urgent mail goes, and each agent is parked when it is idle."""

    interrupted: tuple[str, ...] = ()


class TeamResumed(TeamEvent, tag="team.resumed"):
    """It is active again."""

    released: tuple[str, ...] = ()


class TeamDissolved(TeamEvent, tag="team.dissolved"):
    """It is kept only for reading. The body is its closing record, with lessons and follow-ups."""


class CommandRefused(Event, tag="command.refused"):
    """The actor was refused on grounds of authority or limits."""

    command: str
    code: str
