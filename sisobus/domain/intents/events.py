from sisobus.domain.event import Event


class IntentRecorded(Event, tag="intent.recorded"):
    """One message from the operator. The body has it word for word; the actor is who relayed it."""

    size: int
    source: str
