from datetime import datetime

from msgspec import Struct, field

from sisobus.domain.messages.events import AnyMail

LATENCY_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 3600.0)


class Inbox(Struct):
    mail: dict[int, AnyMail] = {}
    """What has not been received, by seq, oldest first."""
    sent: int = 0
    """Mail up to this seq went to the current life's pane. Delivery is in order, so one number says it."""
    offered: int = 0
    """Mail up to this seq may have reached some life, so sending it again is a possible repeat."""
    taken: dict[int, datetime] = {}

    def has_unsent(self) -> bool:
        return next(reversed(self.mail), 0) > self.sent


class Latency(Struct):
    """How long mail took to be first sent or, if it was pulled instead, received."""

    buckets: list[int] = field(default_factory=lambda: [0] * (len(LATENCY_BUCKETS) + 1))
    microseconds: int = 0
