from collections.abc import Sequence

from sisobus.domain.event import Record
from sisobus.domain.mirrors import Wanted, mirrors
from sisobus.domain.publishing import events
from sisobus.domain.publishing.commands import Facts, Publication, ShowOrder
from sisobus.domain.publishing.state import Order
from sisobus.domain.registry import Context, answers
from sisobus.domain.state import State


@mirrors("publish")
def wanted(state: State) -> Wanted | None:
    """A hub that starts with nothing owed starts no worker for it."""
    last, owed = state.publishing.last, state.publishing.owed is not None
    return Wanted((last, owed), eager=owed) if last else None


@answers(ShowOrder)
def show_order(query: ShowOrder, state: State, context: Context) -> Order | None:
    return state.publishing.owed


def facts(state: State, context: Context) -> Facts:
    manifest = state.manifest
    return Facts(
        name=manifest.project or state.team,
        about=manifest.front_page.about if manifest.front_page else "",
        day=context.at,
        agents=len(state.agents),
        tasks_done=state.board.completed,
        tasks_open=len(state.board.open),
    )


def publication(records: Sequence[Record]) -> Publication:
    """From a request and the events that refer to it."""
    (request, _), *steps = records
    assert isinstance(request, events.PublishRequested)
    copy, project = request.copy, request.front_page.project
    found = Publication(request.seq, request.at, request.folder, project, copy.files, copy.size, copy.sha256)
    for event, body in steps:
        match event:
            case events.PublishAttempted():
                found.attempts += 1
            case events.PublishDeployed():
                found.status, found.deployment = "checking", event.deployment
            case events.PublishSucceeded():
                found.status, found.url = "live", event.url
            case events.PublishFailed():
                found.status, found.code, found.reason = "failed", event.code, body.decode()
    return found
