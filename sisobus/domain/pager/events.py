"""They name alarms and hold none of their words, so an erased text cannot live on in a page."""

from sisobus.domain.event import Event


class PageRaised(Event, tag="pager.raised"):
    """A page is owed for these alarms."""

    alarms: list[str]


class PageFailed(Event, tag="pager.failed"):
    """The pager did not take the page. Further failures of the same page are not recorded."""

    page: str
    reason: str


class PageSent(Event, tag="pager.sent"):
    """The pager took the page."""

    page: str


class AlarmsCleared(Event, tag="pager.cleared"):
    """These are over. A page that is still owed leaves them out."""

    alarms: list[str]
