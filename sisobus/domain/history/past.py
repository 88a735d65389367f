from typing import Annotated

from msgspec import Meta

from sisobus.domain.command import READERS, Command
from sisobus.domain.teams.commands import Status


class ShowPastStatus(Command[Status]):
    """What `status` would have said just after the event `seq`."""

    route = "status/at"
    method = "status_at"
    allowed = READERS

    seq: Annotated[int, Meta(ge=1, le=10**15)]

    def patience(self) -> float:
        return 600  # The first time, the past is folded from the first event.
