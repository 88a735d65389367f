from sisobus.domain.event import Event


class TeamFounded(Event, tag="team.founded"):
    """The first event of a team's log."""

    team: str


class CommandRefused(Event, tag="command.refused"):
    """The actor was refused on grounds of authority or limits."""

    command: str
    code: str
