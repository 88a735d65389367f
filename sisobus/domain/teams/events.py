from collections.abc import Sequence

from sisobus.domain.event import Event
from sisobus.domain.names import EVERYONE
from sisobus.domain.teams.state import Manifest, Surroundings


class TeamFounded(Event, tag="team.founded"):
    """The first event of a team's log."""

    team: str
    surroundings: Surroundings | None = None


class TeamConfigured(Event, tag="team.configured"):
    """The team has a new manifest. The body is the text of its operating model, if it names one."""

    manifest: Manifest
    operating_model: str | None = None

    def concerns(self) -> Sequence[str]:
        return (EVERYONE,)


class CommandRefused(Event, tag="command.refused"):
    """The actor was refused on grounds of authority or limits."""

    command: str
    code: str
