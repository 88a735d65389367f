from sisobus.domain.event import Event


class IntentRecorded(Event, tag="intent.recorded"):
    """One message from the operator. The body has it word for word; the actor is who relayed it."""

    size: int
    source: str
    origin: str | None = None
    """For words that came down from the team `top`, their id there."""


class IntentRelayed(Event, tag="intent.relayed"):
    """The intent that is its cause went down to this team."""

    team: str
