from collections.abc import Sequence

from msgspec import field

from sisobus.domain.event import Event
from sisobus.domain.plane.state import Group


class PlaneConnected(Event, tag="plane.connected"):
    """The manifest names this project. Open tasks, and missed intents if it asks for all, get their items."""

    project: str
    anew: bool = False
    """The items of an earlier project are forgotten."""


class ProjectFound(Event, tag="plane.project_found"):
    """Plane has the project that the manifest names. The keys of the items start with this identifier from now on."""

    id: str
    identifier: str


class IntentPicked(Event, tag="plane.intent_picked"):
    """The intent that is this event's cause is to be a work item."""

    tasks: dict[str, Group] = field(default_factory=dict)
    """Those that cite it already."""
    dismissed: bool = False


class ItemEvent(Event):
    item: str
    plane: str | None
    """Its key."""

    def concerns(self) -> Sequence[str]:
        return (self.item,)


class AttemptEnded(ItemEvent):
    pass


class ItemLinked(AttemptEnded, tag="plane.item_linked"):
    """The work item was made, or found."""

    id: str
    group: Group


class ItemWritten(AttemptEnded, tag="plane.item_written"):
    """Plane has the state that sisobus wrote."""

    group: Group


class ItemCommented(AttemptEnded, tag="plane.item_commented"):
    """The handoff that is this event's cause is a comment."""


class AttemptWithdrawn(AttemptEnded, tag="plane.attempt_withdrawn"):
    """Plane did not take the write, through no fault of the item's, or it is not wanted any more."""


class ItemGone(AttemptEnded, tag="plane.item_gone"):
    """Someone deleted or archived it, or it never was there. It is not made again."""


class ItemMoved(ItemEvent, tag="plane.item_moved"):
    """A person moved it or brought it back. The body names its state, and the events before it are what followed."""

    group: Group
    back: bool = False
    """It had been gone, and is as it was."""


class TwinsFound(Event, tag="plane.twins_found"):
    """Plane has several items for one intent or task."""

    keys: tuple[str, ...]


class PlaneTroubled(Event, tag="plane.troubled"):
    """Plane cannot be used, or with no reason, can be again."""

    reason: str = ""
