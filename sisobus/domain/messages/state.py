from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile

from msgspec import Struct, field

from sisobus.domain.clock import is_hidden
from sisobus.domain.messages.events import AnyMail, Mail

LATENCY_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 3600.0)


class Inbox(Struct):
    """Delivery is in order for each priority, so two seqs say how far it has got: normal, then urgent."""

    mail: dict[int, AnyMail] = {}
    """What has not been received, by seq, oldest first."""
    urgent: dict[int, None] = {}
    sent: list[int] = field(default_factory=lambda: [0, 0])
    """Mail up to here went to the current life's pane."""
    offered: list[int] = field(default_factory=lambda: [0, 0])
    """Mail up to here may have reached some life, so sending it again is a possible repeat."""
    taken: dict[int, tuple[datetime, datetime]] = {}
    """When each was taken, and until when."""

    def hides(self, seq: int, now: datetime) -> bool:
        return seq in self.taken and is_hidden(*self.taken[seq], now)

    def was_offered(self, mail: Mail) -> bool:
        return mail.seq <= self.offered[mail.urgent]

    def unsent(self, urgent: bool) -> Iterator[Mail]:
        """Of one priority, newest first."""
        seqs = takewhile(self.sent[urgent].__lt__, reversed(self.urgent if urgent else self.mail))
        return (self.mail[seq] for seq in seqs if urgent or seq not in self.urgent)

    def would_wake(self, urgent: bool, parked: bool = False) -> bool:
        return any(mail.wakes(parked) for mail in self.unsent(urgent))


class Latency(Struct):
    """How long mail took to be first sent or, if it was pulled instead, received."""

    buckets: list[int] = field(default_factory=lambda: [0] * (len(LATENCY_BUCKETS) + 1))
    microseconds: int = 0
