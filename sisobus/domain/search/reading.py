"""Who may read a text on the log. `message`, `search` and the threads all go by this."""

from collections.abc import Sequence

from msgspec import Struct

from sisobus.domain.agents.roster import is_lasting
from sisobus.domain.command import READERS, THE_TOP, Caller
from sisobus.domain.companion.events import PaperImported
from sisobus.domain.errors import Denied
from sisobus.domain.event import Event
from sisobus.domain.ids import id_of
from sisobus.domain.intents.events import Words
from sisobus.domain.jobs.events import CheckpointSaved
from sisobus.domain.messages.events import HandoffRejected, HandoffSubmitted, Mail
from sisobus.domain.names import EVERYONE, TOP_ZERO
from sisobus.domain.state import State
from sisobus.domain.teams.events import TeamChartered, TeamDissolved

DOCUMENTS = (CheckpointSaved, Words, TeamChartered, TeamDissolved, PaperImported)
"""Texts that were sent to nobody."""


def audience(event: Event) -> Sequence[str]:
    """Who may read it besides the operator. `all` is the whole team, with those who join later."""
    if isinstance(event, Mail):
        # A successor, a critic and `orient` all point to handoffs and rejections.
        shared = (EVERYONE,) if isinstance(event, (HandoffSubmitted, HandoffRejected)) else ()
        return (event.sender, *event.concerns(), *shared)
    if isinstance(event, Words):
        return (EVERYONE, TOP_ZERO)
    if isinstance(event, PaperImported) and event.kind == "brief":
        return ()  # Its parties were agents of another team.
    return (EVERYONE,) if isinstance(event, DOCUMENTS) else ()


class Sight(Struct, frozen=True):
    """What one caller may read."""

    name: str | None = None
    """None for a caller who reads everything."""
    after: int = 0
    """Mail up to this seq was a namesake's."""
    in_team: bool = True

    def allows(self, event: Event) -> bool:
        if self.name is None:
            return True
        names = audience(event)
        return (self.in_team and EVERYONE in names) or (self.name in names and event.seq > self.after)

    def check(self, event: Event) -> None:
        if not self.allows(event):
            raise between_others(event)


def between_others(event: Event) -> Denied:
    return Denied("not_allowed", f"{id_of(event)} is between others. Ask its sender for a copy.")


def bearer_since(name: str, state: State) -> int:
    """The seq after which mail under this name is its present bearer's. A lasting name keeps its mail."""
    return state.agents[name].added if name in state.agents and not is_lasting(name, state) else 0


def sight_of(caller: Caller, state: State) -> Sight:
    if caller.role in READERS:
        return Sight()
    return Sight(caller.name, bearer_since(caller.name, state), caller.role not in THE_TOP)
